"""Mosquitto on loopback, and a publisher that costs next to nothing."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from threading import Thread


def packet(kind, body):
    length, rest = bytearray(), len(body)
    while rest > 127:
        rest, digit = divmod(rest, 128)
        length.append(digit | 128)
    return bytes([kind, *length, rest]) + body


def packets(frame, layout):
    """Each row's PUBLISH packets, made beforehand so that the sender leaves the cores to the subscribers."""
    number, rows = 0, []
    for row in frame.iter_rows(named=True):
        stamp = row.pop("time").isoformat()
        messages = [("plant/line", json.dumps({"time": stamp} | row))]
        if layout == "tag":
            messages = [
                (f"plant/{tag}", f'{{"time": "{stamp}", "value": {value}}}') for tag, value in row.items()
            ]
        parts = []
        for topic, payload in messages:
            number = number % 65_535 + 1
            parts.append(
                packet(0x32, len(topic).to_bytes(2) + topic.encode() + number.to_bytes(2) + payload.encode())
            )
        rows.append(b"".join(parts))
    return rows


@contextmanager
def broker(folder):
    """Yields its port and a connection to publish on."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = [f"listener {port} 127.0.0.1", "allow_anonymous true", f"user {getpass.getuser()}"]
    settings += ["max_queued_messages 0", "max_inflight_messages 0", "set_tcp_nodelay true", ""]
    (folder / "broker.conf").write_text("\n".join(settings))
    program = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    process = subprocess.Popen([program, "-c", folder / "broker.conf"], stderr=subprocess.DEVNULL)
    try:
        time.sleep(0.5)
        with socket.create_connection(("127.0.0.1", port)) as sender:
            sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sender.sendall(packet(0x10, b"\0\4MQTT\4\2\0\0\0\1p"))
            Thread(target=discard, args=(sender,), daemon=True).start()
            yield port, sender
    finally:
        process.terminate()
        process.wait()


def discard(connection):
    with suppress(OSError):
        while connection.recv(2**20):
            time.sleep(0.01)
