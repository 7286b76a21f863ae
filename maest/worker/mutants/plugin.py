"""Takes a rig's pytest through its fork, and through collection in either kind of process."""

from __future__ import annotations

import builtins
import gc
import os
import random
import socket
import sys
import threading
import warnings
from collections import defaultdict
from collections.abc import Generator
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType
from typing import Any, NoReturn

import pytest
from _pytest.assertion.rewrite import AssertionRewritingHook

from ...core.text import printable
from ..confinement.kernel import fork
from ..hooks import as_import_system
from ..suite.collector import Control
from ..suite.lane import Link, is_in_test_file
from ..suite.plugin import thaw_when_searched, without_xdist
from .blocks import HIT
from .children import Child, now
from .disk import Readers
from .requests import Loading, Requests
from .sitting import Sitting, apart
from .subjects import Subject
from .warming import warm_up


class Plugin:
    def __init__(self, control: Control, files: list[str]) -> None:
        self.errors: list[tuple[str, str]] = []
        self._control, self._files, self._root = control, files, os.getcwd()
        self._paths = set(map(os.path.abspath, files))
        self._has_forked = False
        # In a cold child: its link to its parent, and what it is to run.
        self._child: Child | None = None
        self._request: dict[str, Any] = {}
        self._hits: set[int] = set()
        self._loading = Loading([], {}, {}, defaultdict(set))
        self._collecting = ""
        self._watch_imports(SourceFileLoader)
        self._watch_imports(AssertionRewritingHook)
        start = threading.Thread.start

        def start_after_fork(thread: threading.Thread) -> None:
            self._fork()
            start(thread)

        threading.Thread.start = start_after_fork  # type: ignore[method-assign,assignment]

    def _watch_imports(self, loaders: Any) -> None:
        execute = loaders.exec_module

        def exec_module(loader: Any, module: Any) -> None:
            file = getattr(module.__spec__, "origin", None) or ""
            if file in self._paths:
                self._fork()
            if not file.startswith(self._root) or file == self._collecting:
                return execute(loader, module)  # type: ignore[no-any-return]
            # A module runs once, and then serves every test.
            with apart(self._hits, self._loading.hits[""].update):
                return execute(loader, module)  # type: ignore[no-any-return]

        loaders.exec_module = as_import_system(exec_module)

    def _fork(self) -> None:
        """Returns in the warm process, and again in each cold child."""
        if self._has_forked:
            return None
        self._has_forked = True
        ours, theirs = map(Link, socket.socketpair())
        sys.stdout.flush()
        if (warm := fork()) == 0:
            ours.socket.close()
            self._to_parent = theirs
            return self._put_probes()
        theirs.socket.close()
        self._control.socket.close()
        while ours.is_open:
            for request in ours.receive():
                warm_up(*request.pop("warming"))
                gc.freeze()
                if not (child := Child(request.pop("seconds"))).pid:
                    ours.socket.close()
                    child.limit_memory(request.pop("memory"))
                    sys.dont_write_bytecode = True
                    self._child, self._request = child, request
                    return None
                ours.send(child.result())
        os._exit(os.waitpid(warm, 0)[1] and 3)

    def _put_probes(self) -> None:
        loading, hit = self._loading, self._hits.add
        vars(builtins)[HIT] = hit
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for name in self._files:
                subject = Subject(name, loading.functions)
                loading.subjects[subject.path] = subject
                if subject.code:
                    loading.codes[subject.path] = subject.code
                # For cold children, which would each compile it.
                SourceFileLoader(name, subject.path).get_code(name)
        loading.readers, loading.started = Readers(list(self._paths)), now()
        get_code, seed = SourceFileLoader.get_code, random.seed

        def probed_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            if type(loader) is not SourceFileLoader or loader.path not in loading.codes:
                return get_code(loader, name)
            loading.probed.add(loader.path)
            return loading.codes[loader.path]

        def note_seed(a: Any = None, version: int = 2) -> None:
            loading.is_seeded = a is not None
            seed(a, version)

        def audit(event: str, args: tuple[Any, ...]) -> None:
            if event == "object.__getattr__" and args[1].endswith("defaults__"):
                code = args[0].__code__ if type(args[0]) is FunctionType else None
                if code and (subject := loading.subjects.get(code.co_filename)):
                    hit(subject.signatures.get(code.co_firstlineno, subject.reading))
            elif event[:3] == "gc." and sys._getframe(1).f_globals["__name__"][:7] != "_maest.":
                thaw_when_searched(event, args)

        SourceFileLoader.get_code = probed_code  # type: ignore[method-assign,assignment]
        random.seed = note_seed
        sys.addaudithook(audit)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config, args: list[str]
    ) -> Generator[None, Any, None]:
        # pytest-cov would slow every test, and decides nothing about any.
        if hasattr(known := early_config.known_args_namespace, "cov_source"):
            known.no_cov = True
            args.insert(0, "--no-cov")
        outcome = yield
        # pytest would take longer to describe it than the import took.
        if self._child and outcome.excinfo:
            error = outcome.excinfo[1]
            self.errors.append(("", printable(repr(error.__cause__ or error))))
            self.end(4)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        without_xdist(config)
        vars(config.option).update(randomly_reorganize=False, usepdb=False, trace=False, maxfail=0)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        self._fork()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        if not is_in_test_file(collector):
            yield
            return
        name, wanted = collector.nodeid.partition("::")[0], self._request.get("files")
        if wanted and name not in wanted:
            collector.collect = list  # type: ignore[method-assign]
        self._collecting = str(collector.path) if type(collector) is pytest.Module else ""
        with apart(self._hits, self._loading.hits[printable(name, 4096)].update):
            yield
        self._collecting = ""

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            last = report.longreprtext.strip().rpartition("\n")[2]
            self.errors.append((report.nodeid, printable(last.removeprefix("E").strip())))
            if self._child:
                self.end(2)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        if not self._child and (self.errors or not session.items):
            return
        sitting = Sitting(session, self._hits)
        if child := self._child:
            gc.enable()
            del self._request["files"]
            child.end(sitting.run(child, residue=None, **self._request))
        self._loading.hits[""] |= self._hits
        Requests(session, sitting, self._loading, self._to_parent).serve(self._control)

    def end(self, status: int) -> NoReturn:
        """pytest has ended without running a test."""
        if self._child:
            place, message = next(iter(self.errors), ("", "the project cannot be imported"))
            self._child.end({"outcome": "broken", "message": f"{place}: {message}".lstrip(": ")})
        sys.stdout.flush()
        self._control.send(0, {"status": status, "errors": self.errors})
        os._exit(status)
