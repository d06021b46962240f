"""A Dask scheduler on loopback with worker processes that a test may kill."""

import subprocess
import sys
from contextlib import contextmanager

from distributed import Client, LocalCluster, SchedulerPlugin


class Record(SchedulerPlugin):
    """The scheduler's own account of which worker finished which kind of task."""

    def __init__(self):
        self.finished = []

    def transition(self, key, start, finish, *_, worker=None, **__):
        if (start, finish) == ("processing", "memory"):
            self.finished.append((key.split("-")[1], worker))


class Processes:
    """Workers are replaced here, because Dask's nanny now and then fails to restart a killed one."""

    def __init__(self, client, record):
        self.client, self.record, self.workers = client, record, []

    def fill(self, count=2):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.client.scheduler.address]
        command += [
            "--no-nanny",
            "--nthreads=1",
            "--host=127.0.0.1",
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
        ]
        while len(self.workers) < count:
            self.workers.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        self.client.wait_for_workers(count, timeout=120)

    def kill(self, pid):
        (worker,) = (worker for worker in self.workers if worker.pid == pid)
        worker.kill()
        worker.wait()


@contextmanager
def started():
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as local,
        Client(local, set_as_default=False) as client,
    ):
        local.scheduler.add_plugin(record := Record())
        processes = Processes(client, record)
        try:
            yield processes
        finally:
            for worker in processes.workers:
                processes.kill(worker.pid)
