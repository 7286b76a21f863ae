"""The C that ties a program to the driver: a thunk for each function, and stubs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...core.kinds import Function, Kind
from . import kinds

_MEMBERS = {"int": "i", "choice": "i", "length": "i", "within": "i", "index": "i", "float": "d"}


def _member(kind: Kind) -> str:
    return _MEMBERS.get(kind.form, "p")


def _type(spelling: str) -> str:
    """As it may stand before a name."""
    return f"__typeof__({spelling})" if "(" in spelling or "[" in spelling else spelling


def _head(number: int) -> str:
    return f"void __maest_call_{number}(__maest_slot *a, __maest_slot *r)"


def thunk(function: Function) -> str:
    """A struct comes and goes by its address; a callback is told what to return."""
    arguments, before = [], []
    for at, kind in enumerate(function.parameters):
        if kind.form == "callback":
            name = f"__maest_callback_{function.number}_{at}"
            before.append(
                (name, at, kind.item.c if kind.item else "long", _member(kind.item or Kind("int")))
            )
            arguments.append(f"(void *){name}")
        else:
            arguments.append(
                f"*({kind.c} *)a[{at}].p" if kind.form == "struct" else f"a[{at}].{_member(kind)}"
            )
    call, result = f"{function.bare}({', '.join(arguments)})", function.result
    if result.form == "struct":
        call = (
            f"{result.c} made = {call}; __builtin_memcpy(a[{len(arguments)}].p, &made, sizeof made)"
        )
    elif result.size:
        call = f"r->{_member(result)} = {'(void *)' * (_member(result) == 'p')}{call}"
    callbacks = "".join(
        f"static {c} {n}_gives; static {c} {n}() {{ return {n}_gives; }}\n" for n, _, c, _ in before
    )
    settings = "".join(f"{name}_gives = a[{at}].{member}; " for name, at, _, member in before)
    return f"{callbacks}{_head(function.number)} {{ {settings}{call}; }}\n"


def stand_in(function: Function) -> str:
    """Begins a function of numbers, so that its specification can answer in its place."""
    numeric = [*function.parameters, function.result]
    if not all(kind.form in ("int", "choice", "float") for kind in numeric):
        return ""
    slots = "".join(f", {{.{_member(kind)} = {kind.name}}}" for kind in function.parameters)
    return (
        f"if (__maest_stubbed[{function.number}]) {{"
        f" __maest_slot __maest_given[] = {{{{{function.number}}}{slots}}}, __maest_answer;"
        f" if (__maest_ask(__maest_given, {len(numeric)}, &__maest_answer))"
        f" return __maest_answer.{_member(function.result)}; }}"
    )


def stub(name: str, declared: Any) -> tuple[str, Kind | None]:
    """Its definition, and the kind of `NAME_gives`, if it has that variable for its result."""
    if declared is None:
        return f"int {name}() {{ return 0; }}\n", None
    if declared.kind.name == "VAR_DECL":
        is_open = declared.type.kind.name == "INCOMPLETEARRAY"
        type_ = declared.type.element_type.spelling if is_open else name
        return f"__typeof__({type_}) {name}{'[4096]' * is_open};\n", None
    given = [f"{_type(a.type.spelling)} a{at}" for at, a in enumerate(declared.get_arguments())]
    is_prototype = declared.type.kind.name == "FUNCTIONPROTO"
    given += ["..."] * (is_prototype and declared.type.is_function_variadic())
    result, kind = declared.result_type.spelling, kinds.scalar(declared.result_type)
    head = f"{_type(result)} {name}({', '.join(given) or 'void'})"
    if result == "void":
        return f"{head} {{}}\n", None
    if kinds.pointee(declared.result_type):
        return f"{head} {{ static long long zeros[8192]; return (void *)zeros; }}\n", None
    return f"static {_type(result)} {name}_gives;\n{head} {{ return {name}_gives; }}\n", kind


def setter(name: str, kind: Kind, number: int) -> str:
    return f"{_head(number)} {{ {name}_gives = a[0].{_member(kind)}; }}\n"


def globals_of(part: int, names: Sequence[str]) -> str:
    kept = "".join(f"__maest_keep((void *)&{name}, sizeof {name}); " for name in names)
    return f"void __maest_globals_{part}(void) {{ {kept}}}\n"


def table(thunks: int, parts: int, goals: int) -> str:
    names = ["__maest_path", "__maest_file", *(f"__maest_call_{n}" for n in range(2, thunks))]
    lists = [f"__maest_globals_{part}" for part in range(parts)]
    return (
        f"typedef void thunk(void *, void *);\nthunk {', '.join(names)};\n"
        f"thunk *const __maest_thunks[] = {{{', '.join(names)}}};\n"
        f"const unsigned __maest_goals = {goals + 2};\nunsigned char __maest_stubbed[{thunks}];\n"
        + "".join(f"void {name}(void);\n" for name in lists)
        + f"void __maest_list_globals(void) {{ {''.join(f'{name}(); ' for name in lists)}}}\n"
    )
