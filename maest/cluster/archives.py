"""The files of a program that was uploaded: one source file, or a zip or tar archive."""

from __future__ import annotations

import functools
import io
import lzma
import posixpath
import re
import stat
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO

from ..core.errors import UsageError
from ..core.text import printable
from ..ontology.bundles import check_inside
from .packing import is_clutter, seems_secret

MOST_ENTRIES, LARGEST_UNPACKED, _LONGEST_NAME = 20_000, 200 << 20, 250
_LARGEST_HEADER = 64 << 10
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError)

# Its name, its size, and how to open it; None for a folder or a link.
_Entry = tuple[str, int, Callable[[], IO[bytes] | None] | None]


class _Header(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """tarfile's hook for subclasses. It reads an extended header whole, before it is listed."""
        if not self.isfile() and self.size > _LARGEST_HEADER:
            raise UsageError(f"a header is past the limit of {_LARGEST_HEADER >> 10} kB")
        return super()._proc_member(archive)  # type: ignore[misc,no-any-return]


def program_files(name: str, data: bytes) -> dict[str, bytes]:
    """By path, without the folder that an archive may put around a project."""
    stem, _, suffix = name.rpartition(".")
    if suffix.lower() in ("py", "c", "h"):
        return {f"{module_name(stem)}.{suffix.lower()}": data}
    try:
        files = _unpacked(data)
    # zipfile has RuntimeError for a password, or an unknown compression.
    except (*_DAMAGE, RuntimeError, UnicodeError):
        raise UsageError(
            f"{printable(name)} is not a .py or .c file, nor a zip or tar archive that can be read"
        ) from None
    if not any(path.endswith((".py", ".c", ".h")) for path in files):
        raise UsageError(f"{printable(name)} holds no Python or C file")
    tops = {path.partition("/")[0] for path in files}
    if len(tops) == 1 and (top := tops.pop()) not in files and f"{top}/__init__.py" not in files:
        return {path.partition("/")[2]: content for path, content in files.items()}
    return files


def module_name(stem: str) -> str:
    """One that Python can import; without the number that a browser gives a second download."""
    words = re.sub(r" ?\(\d+\)$", "", plain_name(stem or "program"))
    return re.sub(r"\W+|^(?=\d)", "_", unicodedata.normalize("NFKC", words)) or "program"


def plain_name(name: str) -> str:
    """A browser may send the path of the file, not only its name."""
    return _checked(name.replace("\\", "/").rpartition("/")[2])


def _checked(path: str) -> str:
    try:
        check_inside(path)
        if len(path.encode()) > _LONGEST_NAME:
            raise ValueError(f"the path {path!r} is past the limit of {_LONGEST_NAME} bytes")
    except ValueError as error:
        raise UsageError(printable(str(error), 400)) from None
    return path


def _unpacked(data: bytes) -> dict[str, bytes]:
    files, total = {}, 0
    for count, (name, size, opened) in enumerate(_entries(io.BytesIO(data))):
        if count == MOST_ENTRIES or (total := total + size) > LARGEST_UNPACKED:
            raise UsageError(
                f"the archive is past the limit of {MOST_ENTRIES:,} entries and"
                f" {LARGEST_UNPACKED >> 20} MB unpacked; leave out environments and data"
            )
        path = posixpath.normpath(name.replace("\\", "/"))
        is_junk = "__MACOSX" in path or posixpath.basename(path).startswith(("._", ".DS_", ".git"))
        if opened and not (is_junk or is_clutter(path) or seems_secret(path)) and (f := opened()):
            files[_checked(path)] = f.read(size)
    return files


def _entries(file: IO[bytes]) -> Iterator[_Entry]:
    if file.read(2) == b"PK":
        with zipfile.ZipFile(file) as zipped:
            for info in zipped.infolist():
                is_file = not (info.is_dir() or stat.S_ISLNK(info.external_attr >> 16))
                opened = functools.partial(zipped.open, info)
                yield info.filename, info.file_size, opened if is_file else None
        return
    file.seek(0)
    with tarfile.open(fileobj=file, tarinfo=_Header) as tarred:
        for member in tarred:
            extracted = functools.partial(tarred.extractfile, member)
            yield member.name, member.size, extracted if member.isfile() else None
