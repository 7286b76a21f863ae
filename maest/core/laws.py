"""Laws that need no specification. The same text is evaluated, shown, and written as a test."""

from __future__ import annotations

from typing import NamedTuple


class Law(NamedTuple):
    """It binds a class that defines all the special methods in `needs`; the last is blamed."""

    statement: str
    template: str
    needs: str = ""

    @property
    def operands(self) -> int:
        return sum(f"{{{index}}}" in self.template for index in range(3))


_COPIES = {
    "copy": "copy.copy({0})",
    "deepcopy": "copy.deepcopy({0})",
    "pickle": "pickle.loads(pickle.dumps({0}))",
}
LAWS = {
    "hash": Law("equal objects hash alike", "{0} != {1} or hash({0}) == hash({1})", "eq hash"),
    "symmetry": Law("equality is symmetric", "({0} == {1}) == ({1} == {0})", "eq"),
    "negation": Law("!= is the opposite of ==", "({0} != {1}) == (not {0} == {1})", "eq ne"),
    "asymmetry": Law("no two are less than each other", "not {0} < {1} < {0}", "lt"),
    "strictness": Law("an equal object is not less", "not {0} < {1} == {0}", "eq lt"),
    "mirror": Law("> mirrors <", "({0} < {1}) == ({1} > {0})", "lt gt"),
    "weak_mirror": Law(">= mirrors <=", "({0} <= {1}) == ({1} >= {0})", "le ge"),
    "weak_order": Law("<= means < or ==", "({0} <= {1}) == ({0} < {1} or {0} == {1})", "lt eq le"),
    "transitivity": Law("< is transitive", "not {0} < {1} < {2} or {0} < {2}", "lt"),
    "repr": Law("repr works", "isinstance(repr({0}), str)", "repr"),
    "len": Law("len agrees with iteration", "len({0}) == sum(1 for _ in {0})", "len iter"),
    **{name: Law(f"{name} works", f"{text} is not None") for name, text in _COPIES.items()},
    **{
        f"{name}_equal": Law(f"{name} gives an equal object", text + " == {0}")
        for name, text in _COPIES.items()
    },
}
COPYING = tuple(_COPIES)
