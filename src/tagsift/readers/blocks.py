"""A text file, plain or gzipped, as blocks of whole UTF-8 rows, so that it is never in memory at once."""

import codecs
import gzip
import io
import os
import re
from collections.abc import Generator, Iterator
from itertools import chain

import numpy as np
from charset_normalizer import CharsetMatch, from_bytes

from tagsift.errors import InputError
from tagsift.plant.ahead import one_ahead
from tagsift.readers import limits
from tagsift.readers.sheet import Request

BLOCK_BYTES = 16 * 2**20
TOP_BYTES = 2**21
# Among more code pages than these, the detector takes a lone ° or é for Polish, Russian or Korean.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def read_blocks(file: io.BufferedReader, source: str, request: Request) -> Generator[bytes, None, None]:
    packed = file.peek(2).startswith(b"\x1f\x8b")
    blocks = _whole_rows(
        _as_utf8(_unpacked(file, source) if packed else _plain(file), source, request), source
    )
    # The next block is read, unpacked and decoded while the caller parses this one.
    yield from one_ahead(blocks)


def _plain(file: io.BufferedReader) -> Iterator[bytes]:
    """Looking ahead for a line end saves copying each block to complete it."""
    while True:
        start = file.tell()
        file.seek(start + BLOCK_BYTES)
        size = BLOCK_BYTES + len(file.readline(TOP_BYTES))
        file.seek(start)
        if not (block := file.read(size)):
            return
        yield block


def _unpacked(file: io.BufferedReader, source: str) -> Iterator[bytes]:
    stream, total = gzip.GzipFile(fileobj=file), 0
    while block := stream.read(BLOCK_BYTES):
        total += len(block)
        if len(block) == BLOCK_BYTES:
            # The size that a gzip file states cannot be trusted, so it is projected from what has been read.
            ratio, remedy = total / file.tell(), "Unpack it, or export a shorter span."
            limits.check(source, ratio, limits.PACKING_RATIO, "bytes of text per packed byte", remedy)
            size = ratio * os.fstat(file.fileno()).st_size
            limits.check(source, size, limits.UNPACKED_BYTES, "bytes once unpacked", remedy)
        yield block


def _as_utf8(blocks: Iterator[bytes], source: str, request: Request) -> Iterator[bytes]:
    first = next(blocks, b"")
    encoding = request.options.encoding
    if not encoding:
        sample = first[:TOP_BYTES].rstrip(bytes(range(128, 256))) if len(first) > TOP_BYTES else first
        match = min(from_bytes(sample, cp_isolation=_ENCODINGS, threshold=0.5), key=_rank, default=None)
        if match is None:
            raise InputError(
                f"{source} is not text, a workbook or Parquet, or its encoding is not Western or Unicode. "
                "For such text give --encoding, like gbk, shift-jis or cp1251."
            )
        encoding = match.encoding
    try:
        b"text".decode(encoding, "replace")
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is not known. Give one like utf-8 or cp1250.") from None
    request.account.understood("encoding", encoding.replace("_", "-"))
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    blocks = chain([first.removeprefix(codecs.BOM_UTF8)], blocks)
    del first
    for block in blocks:
        is_utf8 = encoding in ("ascii", "utf_8") or (encoding == "cp1252" and block.isascii())
        yield block if is_utf8 else decoder.decode(block).encode()


def _rank(match: CharsetMatch) -> tuple[bool, float]:
    """Bytes that are valid UTF-8 are so by no accident, however odd their text."""
    return match.encoding != "utf_8" or b"\0" in match.raw[:8], match.chaos


def _whole_rows(blocks: Iterator[bytes], source: str) -> Iterator[bytes]:
    rest, bare_returns = b"", None
    for block in blocks:
        if bare_returns is None:
            bare_returns = bool(re.search(rb"\r[^\n]", block[:TOP_BYTES]))
        if bare_returns:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if b"\0" in block or b"\x1a" in block:  # Padding after a power cut, and the DOS end-of-file mark.
            block = block.translate(None, b"\0\x1a")
        is_last, block = len(block) < BLOCK_BYTES // 4, rest + block
        end = 0 if is_last else _end_of_rows(block)
        if end:
            yield block[:end]
        rest = block[end:]
        limits.check(
            source, len(rest) - rest.rfind(b"\n"), limits.LINE_BYTES, "bytes in a line", "Export it as CSV."
        )
    if rest:
        yield rest


def _end_of_rows(block: bytes) -> int:
    end = block.rfind(b"\n") + 1
    if b'"' in block and np.count_nonzero(np.frombuffer(block, np.uint8, end) == ord('"')) % 2:
        # The last line end lies within quotes, unless the odd quote is an inch mark further up.
        opened = block.rfind(b'"', 0, end)
        if end - opened < 10_000:
            return block.rfind(b"\n", 0, opened) + 1
    return end
