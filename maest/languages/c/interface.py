"""How each function may be called: its arguments, what must come before it, and what may after."""

from __future__ import annotations

import itertools
import re
from dataclasses import replace
from typing import Any

from ...core.kinds import Function, Kind
from . import kinds
from .comments import comments_on
from .parameters import kinds_of
from .program import Definition, Program
from .usage import allocates, reached

# The driver's own functions come first.
FIRST_NUMBER = 2
_INITIALISES = re.compile(
    r"(^|_)(init\w*|setup|create|new|open|begin|start|make)(_|$)|Init|Create|Begin|Open"
)
_ENDS = re.compile(
    r"(^|_)(free|destroy|close|release|deinit|cleanup|dispose|finali[sz]e|fini)(_|$)|Free|Destroy|Close|End$"
)
_UNSTEADY = re.compile(
    r"time|times|clock\w*|gettimeofday|timespec_get|localtime\w*|mktime|get(env|[eg]*[ug]id|cwd|hostname|pw\w+)|uname|sysconf"
)
_MOST_CONSTANTS = 300


class Interface:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.missing = program.missing()
        self.visible = {part: program.visible(part) for part in program.parts}
        self._usages = {part: program.usages(part) for part in program.parts}
        self._reach = {d: reached(d.name, self._usages[d.part]) for d in program.definitions}
        self.entries = self._entries()
        public = [
            d
            for d in program.definitions
            if d in self.entries or not (d.is_static or d.name == "tested_main")
        ]
        texts = self._plain_texts()
        self._makers = {d: m for d in public if (m := self._made_by(d)) and m[0] not in texts}
        # By the name that a case calls; with why not, for one that cannot be called.
        self.functions: dict[Definition, Function] = {}
        self.refusals: dict[Definition, str] = {}
        for found in public:
            try:
                self.functions[found] = self._function(found, FIRST_NUMBER + len(self.functions))
            except kinds.Unsupported as what:
                self.refusals[found] = str(what)
        self._relate()

    def _entries(self) -> set[Definition]:
        """Static functions are tested through their callers, unless they have none but `main`."""
        called = {
            self.visible[d.part].get(name)
            for d in self._program.definitions
            for name in d.usage.calls
            if d.name not in (name, "tested_main")
        }
        called.update(
            part.functions.get(inner.spelling)
            for part in self._program.parts
            for variable in part.variables.values()
            if re.search(r"\(|struct ", variable.type.get_canonical().spelling)
            for inner in variable.walk_preorder()
        )
        return {
            d
            for d in self._program.definitions
            if d.is_chosen
            and (
                d.name in only
                if (only := d.part.source.only)
                else not d.is_static
                or (
                    d not in called
                    and (
                        d.file == str(d.part.source.file)
                        or all(o.is_static for o in d.part.functions.values())
                    )
                )
            )
        }

    def _plain_texts(self) -> set[str]:
        """The typedefs of `char *`, but for those of strings that keep a header before them."""
        aliases, headed = set[str](), set[str]()
        for found in self._program.definitions:
            aliases.add(kinds.text_alias(found.node.cursor.result_type))
            for parameter, use in zip(found.usage.parameters, found.usage.uses, strict=True):
                type_ = parameter.cursor.type
                aliases.update(map(kinds.text_alias, (type_, kinds.pointee(type_) or type_)))
                headed.update([kinds.text_alias(type_)] * ("preceded" in use.facts))
        return aliases - headed

    def _made_by(self, found: Definition) -> tuple[str, int] | None:
        """The struct, and the parameter through which it is given back, or -1."""
        declared = [parameter.cursor.type for parameter in found.usage.parameters]
        taken = list(map(kinds.record_of, declared))
        if (made := kinds.record_of(found.node.cursor.result_type)) and made not in taken:
            is_new = allocates(self._reach[found]) or _INITIALISES.search(found.name)
            return (made, -1) if is_new else None
        if not _INITIALISES.search(found.name) or _ENDS.search(found.name):
            return None
        for at, type_ in enumerate(declared):
            inner = kinds.pointee(type_)
            if (
                inner
                and not inner.is_const_qualified()
                and (made := taken[at] or kinds.record_of(inner))
            ):
                is_strong = re.search("init|create|new", found.name, re.IGNORECASE)
                is_rivalled = any(
                    re.search("init|create|new", d.name, re.IGNORECASE)
                    and made
                    in map(
                        kinds.record_of,
                        (
                            d.node.cursor.result_type,
                            *(p.cursor.type for p in d.usage.parameters[:1]),
                        ),
                    )
                    for d in found.part.functions.values()
                    if not d.is_static
                )
                is_complete = inner.get_size() > 0 and made != "struct _IO_FILE"
                return (made, at) if is_complete and (is_strong or not is_rivalled) else None
        return None

    def _function(self, found: Definition, number: int) -> Function:
        cursor, usage, reach = found.node.cursor, found.usage, self._reach[found]
        declared = [parameter.cursor for parameter in usage.parameters]
        if cursor.type.kind.name == "FUNCTIONPROTO" and cursor.type.is_function_variadic():
            raise kinds.Unsupported("a variable number of arguments")
        made, through = self._makers.get(found, ("", -1))
        known = {record for record, _ in self._makers.values()}
        parameters = (
            kinds_of(declared, usage.uses, known, comments_on(found))
            if through < 0
            else self._with_fresh(found, known, through)
        )
        result = _result(cursor.result_type)
        function = Function(
            f"{found.module}:{found.name}", number, parameters, result, made, through
        )
        function.may_fail = len(set(usage.returns)) > 1 or None in usage.returns
        if through >= 0 and result.form == "int" and function.may_fail:
            function.success = usage.returns[-1]
        for kind in parameters[:1]:
            gives_same = (
                kind.form == "object" and kinds.record_of(cursor.result_type) == kind.record
            )
            function.renews = gives_same and (
                kind.is_owned or (allocates(reach) and "const" not in declared[0].type.spelling)
            )
        for kind in parameters:
            if (
                kind.form == "object"
                and not function.renews
                and (kind.is_owned or (_ENDS.search(found.name) and len(parameters) == 1))
            ):
                function.ends = kind.record
        visible = self.visible[found.part]
        near = [usage, *(visible[name].usage for name in sorted(reach) if name in visible)]
        function.numbers = list(dict.fromkeys(n for u in near for n in u.numbers))[:_MOST_CONSTANTS]
        function.texts = list(dict.fromkeys(t for u in near for t in u.texts))[:_MOST_CONSTANTS]
        function.is_unsteady = any(map(_UNSTEADY.fullmatch, reach - visible.keys()))
        function.stubs = sorted(reach & self.missing.keys())
        function.is_tidy = (
            not self._state(found)
            and not function.stubs
            and b"static"
            not in b"".join(
                visible[n].part.unit.text[slice(*visible[n].usage.body.span)]
                for n in reach
                if n in visible
            )
        )
        return function

    def _with_fresh(self, found: Definition, known: set[str], through: int) -> list[Kind]:
        declared = [parameter.cursor for parameter in found.usage.parameters]
        inner, uses = kinds.pointee(declared[through].type), list(found.usage.uses)
        uses[through] = type(uses[through])()
        parameters = kinds_of(declared, uses, known, comments_on(found))
        item = Kind(
            "zero", kinds.spelling(inner), inner.get_size(), is_owned=bool(kinds.pointee(inner))
        )
        parameters[through] = Kind("fresh", name=parameters[through].name, item=item)
        return [
            replace(k, form="int", of=-1, is_small=True) if k.of == through else k
            for k in parameters
        ]

    def _state(self, found: Definition) -> set[str]:
        """The variables that it, or what it calls, may change."""
        visible = self.visible[found.part]
        return {
            name
            for callee in self._reach[found] & visible.keys()
            for name in visible[callee].usage.globals
            if (variable := visible[callee].part.variables.get(name)) and is_variable(variable)
        }

    def _relate(self) -> None:
        state = {found: self._state(found) for found in self.functions}
        for (found, function), (other, peer) in itertools.permutations(
            [i for i in self.functions.items() if state[i[0]]], 2
        ):
            if state[found] & state[other] and found.part is other.part:
                if _INITIALISES.search(other.name) and not peer.makes:
                    function.opener = function.opener or peer.name * (
                        not _INITIALISES.search(found.name)
                    )
                elif not _ENDS.search(other.name):
                    function.peers.append(peer.name)


def is_variable(cursor: Any) -> bool:
    type_ = cursor.type.get_canonical()
    while type_.kind.name.endswith("ARRAY") and not type_.is_const_qualified():
        type_ = type_.element_type
    return not type_.is_const_qualified() and cursor.tls_kind.name == "NONE"


def _result(type_: Any) -> Kind:
    if found := kinds.scalar(type_):
        return found
    real, inner = type_.get_canonical(), kinds.pointee(type_)
    if real.kind.name == "RECORD":
        return kinds.value(type_)
    if not inner:
        return Kind("zero")
    item, is_const = kinds.scalar(inner), inner.is_const_qualified()
    return Kind(
        "text" if item and item.is_char else "zero", "const " * is_const + kinds.spelling(type_), 8
    )
