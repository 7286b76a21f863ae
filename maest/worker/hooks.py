"""Reports the looks at the world that raise no audit event. Install before the code is imported."""

from __future__ import annotations

import functools
import glob
import io
import os
import pathlib
import threading
import types
from collections.abc import Callable, Iterable
from typing import Any

_PATHS = (str, bytes, os.PathLike, int)

# Out of reach of a test's mocks, which a watcher must neither call nor be misled by.
real = types.SimpleNamespace(
    stat=os.stat,
    listdir=os.listdir,
    getcwd=os.getcwd,
    fsdecode=os.fsdecode,
    normpath=os.path.normpath,
    join=os.path.join,
    File=io.FileIO,
)


class _Unwatched(threading.local):
    """Within it, the tests of files are the watcher's own."""

    depth = 0

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1


unwatched = _Unwatched()


def as_import_system(function: Any) -> Any:
    """Warnings and tracebacks pass over the import system's frames, which they know by this."""
    function.__code__ = function.__code__.replace(co_filename="<frozen importlib._bootstrap>")
    return function


def watch_environment(note: Callable[[str], None]) -> None:
    """`note` gets the name of each variable that is looked up, or "*" when all are listed."""
    cls: Any = type(os.environ)
    read, iterate = cls.__getitem__, cls.__iter__

    def __getitem__(environ: Any, name: Any) -> Any:
        if isinstance(name, str | bytes):
            note(real.fsdecode(name))
        return read(environ, name)

    def __iter__(environ: Any) -> Any:
        note("*")
        return iterate(environ)

    cls.__getitem__, cls.__iter__ = __getitem__, __iter__


class _Watched:
    """Like the built-in that it stands for, it pickles by name and never becomes a method."""

    def __init__(self, test: Callable[..., Any], note: Callable[[Any], None]) -> None:
        functools.update_wrapper(self, test)
        self.__module__ = "os"
        self._test, self._note = test, note

    def __reduce__(self) -> str:
        return self._test.__name__

    def __call__(self, path: Any, *args: Any, **kwargs: Any) -> Any:
        if not unwatched.depth and isinstance(path, _PATHS):
            with unwatched:
                self._note(path)
        return self._test(path, *args, **kwargs)


def watch_file_tests(
    note: Callable[[Any], None], names: Iterable[str] = ("stat", "access")
) -> None:
    """`note` gets each path or descriptor that is tested, as by `os.path.exists`."""
    # pathlib holds its own references, in Python 3.10 and 3.13.
    holders = [vars(pathlib).get("_NormalAccessor"), vars(glob).get("_StringGlobber")]
    abilities = (
        os.supports_fd,
        os.supports_dir_fd,
        os.supports_follow_symlinks,
        os.supports_effective_ids,
    )
    for name in names:
        original = getattr(os, name)
        watched = _Watched(original, note)
        for holder in [os, *holders]:
            if getattr(holder, name, None) is original:
                setattr(holder, name, watched)
        for able in abilities:
            if original in able:
                able.add(watched)
