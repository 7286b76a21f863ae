"""Functions that a case may call. A written test gets the source of those that it uses."""

# They stand in users' test files, which have no annotations.
# mypy: disable-error-code="no-untyped-def, no-untyped-call"
import datetime as dt
import importlib
import pathlib
import time

MODULE = "maest_helpers"
IMPORTS = {
    "set_clock": ("datetime as dt", "importlib", "time"),
    "file_with": ("pathlib",),
    "folder_with": ("pathlib",),
}


def set_clock(monkeypatch, moment, *modules):
    """Stops the time of day, in UTC, also for modules that have imported the clock."""

    class StandIn(type):
        def __call__(cls, *args, **kwargs):
            return cls.real(*args, **kwargs)

        def __instancecheck__(cls, value):
            return isinstance(value, cls.real)

        def __getattr__(cls, name):
            return getattr(cls.real, name)

    naive = dt.datetime.fromisoformat(moment)
    aware = naive.replace(tzinfo=dt.timezone.utc)
    now = staticmethod(lambda tz=None: aware.astimezone(tz) if tz else naive)
    readings = {"real": dt.datetime, "now": now, "utcnow": now, "today": now}
    clocks = {
        "datetime": (dt.datetime, StandIn("datetime", (), readings)),
        "date": (dt.date, StandIn("date", (), {"real": dt.date, "today": naive.date})),
        "time": (time.time, aware.timestamp),
    }
    for module in [importlib.import_module(name) for name in ("datetime", "time", *modules)]:
        for name, (real, stopped) in clocks.items():
            if vars(module).get(name) is real:
                monkeypatch.setattr(module, name, stopped)


def file_with(text, name):
    pathlib.Path(name).write_text(text, encoding="utf-8")
    return name


def folder_with(text, name):
    pathlib.Path("folder").mkdir(exist_ok=True)
    pathlib.Path("folder", name).write_text(text, encoding="utf-8")
    return "folder"


def completed(cls, methods, *args, **kwargs):
    """An instance of an abstract class, with these in place of its abstract methods."""
    abstract, cls.__abstractmethods__ = cls.__abstractmethods__, frozenset()
    try:
        instance = cls.__new__(cls)
    finally:
        cls.__abstractmethods__ = abstract
    vars(instance).update(methods)
    instance.__init__(*args, **kwargs)
    return instance


def entered(manager):
    with manager as value:
        return value


async def entered_async(manager):
    async with manager as value:
        return value
