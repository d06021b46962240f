"""One zip file with a versioned JSON document and its arrays. Nothing in it is ever executed."""

import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tagsift import drafts
from tagsift.errors import InputError
from tagsift.store.records import Arrays, flatten, restore

Record = TypeVar("Record")

LARGEST = 2**31
_LARGEST_DOCUMENT = 2**26
_DOCUMENT = "tagsift.json"


@dataclass(frozen=True)
class Format:
    """Attributes:
    name: As messages call such a file.
    version: The one that is written. All earlier ones are read.
    remedy: What to do about a file that cannot be read.
    """

    name: str
    version: int
    remedy: str


def check_replaceable(path: Path, form: Format) -> None:
    """Refuse, before any long work, a place that cannot be written or that holds something else."""
    if not path.resolve().parent.is_dir():
        raise InputError(
            f"Cannot write {path}: its folder does not exist. Create it, or choose another place."
        )
    with suppress(OSError):  # Writing will report it.
        if path.is_dir() or (path.stat().st_size and not _is_ours(path)):
            raise InputError(
                f"{path} exists and is not a tagsift {form.name}. Choose another name, or remove it."
            )


def _is_ours(path: Path) -> bool:
    """By the name of the first member, which a file that was cut short still has."""
    with path.open("rb") as file:
        return _DOCUMENT.encode() in file.read(64)


def write(path: str | os.PathLike[str], form: Format, record: object) -> None:
    """Replace `path` in one step, so that a crash leaves either the old file or the new one."""
    arrays: Arrays = {}
    document = {"format": f"tagsift {form.name}", "version": form.version, "content": flatten(record, arrays)}
    if sum(array.nbytes for array in arrays.values()) > LARGEST:
        raise InputError(f"The {form.name} would be over the limit of 2 GiB. Split the plant into parts.")
    target = Path(path).resolve()
    try:
        with drafts.replacing(target.parent, [target.name]) as paths, paths[target.name].open("xb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                with archive.open(_DOCUMENT, "w") as member:
                    member.write(json.dumps(document, allow_nan=False).encode())
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(
                            member, np.ascontiguousarray(array), (1, 0), allow_pickle=False
                        )
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def read(
    path: str | os.PathLike[str], form: Format, kind: type[Record], check: Callable[[Record], None]
) -> Record:
    """Read a record, which `check` refuses with a ValueError if its parts do not fit together."""
    try:
        with zipfile.ZipFile(path) as archive:
            if _DOCUMENT not in archive.namelist():
                raise InputError(f"{path} is not a tagsift {form.name}. {form.remedy}")
            unpacked = sum(member.file_size for member in archive.infolist())
            if (
                unpacked > LARGEST + _LARGEST_DOCUMENT
                or archive.getinfo(_DOCUMENT).file_size > _LARGEST_DOCUMENT
            ):
                raise InputError(f"{path} unpacks to more than a {form.name} may hold (2 GiB). {form.remedy}")
            document = json.loads(archive.read(_DOCUMENT))
            _check_heading(path, form, document)
            names = [name for name in archive.namelist() if name != _DOCUMENT]
            arrays = {name.removesuffix(".npy"): _read_array(archive, name) for name in names}
        record = restore(kind, document["content"], arrays)
        check(record)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. {form.remedy}") from error
    except zipfile.BadZipFile as error:
        raise InputError(
            f"{path} is not a tagsift {form.name}, or was cut short or damaged. {form.remedy}"
        ) from error
    except (ValueError, LookupError, TypeError, EOFError, RuntimeError, SyntaxError, zlib.error) as error:
        raise InputError(f"{path} is a damaged {form.name} ({error}). {form.remedy}") from error
    return record


def _check_heading(path: str | os.PathLike[str], form: Format, document: Any) -> None:
    if document["format"] != f"tagsift {form.name}":
        raise InputError(f"{path} is a {str(document['format'])[:40]}, not a {form.name}. {form.remedy}")
    if document["version"] > form.version:
        raise InputError(
            f"{path} was written by a newer tagsift (format {document['version']}; this one reads up to "
            f"{form.version}). Upgrade tagsift."
        )


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Unlike `numpy.load`, this never allocates what a header merely claims."""
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(member)
        content = member.read(archive.getinfo(name).file_size)
    if fortran or dtype.kind not in "bif" or len(content) != math.prod(shape) * dtype.itemsize:
        raise ValueError(f"{name} is not a plain array")
    return np.frombuffer(content, dtype).reshape(shape).astype(dtype.newbyteorder("="))
