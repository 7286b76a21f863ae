"""Reports the looks at the world that raise no audit event. Install before the code is imported."""

from __future__ import annotations

import os
import pathlib
import threading
from collections.abc import Callable
from typing import Any


class _Unwatched(threading.local):
    """Within it, the tests of files are the watcher's own."""

    depth = 0

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1


unwatched = _Unwatched()


def watch_environment(note: Callable[[str], None]) -> None:
    """`note` gets the name of each variable that is looked up, or "*" when all are listed."""
    cls: Any = type(os.environ)
    read, iterate = cls.__getitem__, cls.__iter__

    def __getitem__(environ: Any, name: Any) -> Any:
        if isinstance(name, str | bytes):
            note(os.fsdecode(name))
        return read(environ, name)

    def __iter__(environ: Any) -> Any:
        note("*")
        return iterate(environ)

    cls.__getitem__, cls.__iter__ = __getitem__, __iter__


def watch_file_tests(note: Callable[[Any], None]) -> None:
    """`note` gets each path or descriptor that is tested, as by `os.path.exists`."""

    def noting(test: Callable[..., Any]) -> Any:
        def tested(path: Any, *args: Any, **kwargs: Any) -> Any:
            if not unwatched.depth and isinstance(path, str | bytes | os.PathLike | int):
                with unwatched:
                    note(path)
            return test(path, *args, **kwargs)

        # Like a built-in function, this does not become a method when stored on a class.
        return staticmethod(tested)

    for name in ("stat", "access"):
        original = getattr(os, name)
        setattr(os, name, noting(original))
        for able in (
            os.supports_fd,
            os.supports_dir_fd,
            os.supports_follow_symlinks,
            os.supports_effective_ids,
        ):
            if original in able:
                able.add(getattr(os, name))
    if accessor := vars(pathlib).get("_NormalAccessor"):  # Python 3.10
        accessor.stat = os.stat
