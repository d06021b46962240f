from itertools import count

import pytest
from readers.exports import as_if_large

from tagsift.errors import InputError
from tagsift.readers.options import ReadOptions
from tagsift.readers.table import read_table


@pytest.fixture
def save(tmp_path, path_taken):
    """Write lines, text or bytes to a new file."""
    numbers = count(1)

    def save(content, name=None, encoding="utf-8"):
        path = tmp_path / (name or f"export{next(numbers)}.csv")
        if not isinstance(content, str | bytes):
            content = "".join(f"{line}\n" for line in content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def read(save):
    """The table of one or more files with the given contents."""

    def read(*contents, keep=(), **options):
        return read_table([save(content) for content in contents], ReadOptions(**options), keep)

    return read


@pytest.fixture
def refusal(read):
    """The message with which the contents are refused."""

    def refusal(*contents, **options):
        with pytest.raises(InputError) as caught:
            read(*contents, **options)
        return str(caught.value)

    return refusal


@pytest.fixture(params=["in memory", "stored"])
def path_taken(request, monkeypatch):
    """A test that saves files runs again with each counting as large, and read a few cells at a time."""
    if request.param == "stored":
        as_if_large(monkeypatch)
