"""The values that a C function, or a command, may be given.

| form           | In a case                                                              |
|----------------|------------------------------------------------------------------------|
| int, float     | The number                                                             |
| choice         | The value of one of its `options`                                      |
| text           | A string, which gets a terminator                                      |
| array          | A list of items; a string, if they are bytes; or a number of zero ones |
| struct         | A tuple of its `members`                                               |
| file, path     | What the file holds                                                    |
| object         | A `ref` to the step that makes it                                      |
| callback       | What it returns                                                        |
| length, end    | Nothing: it follows from the sibling that it is `of`                   |
| within, index  | A number, which is brought to at most, or below, that one's length     |
| zero, fresh    | Nothing: zeroed memory, and a pointer to some for a function to set up |
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Kind:
    """`c` is its type in C, and `code` its letter for `struct.pack`."""

    form: str
    c: str = ""
    size: int = 0
    code: str = ""
    low: int = 0
    high: int = 0
    name: str = ""
    offset: int = 0
    options: tuple[tuple[str, Any], ...] = ()
    item: Kind | None = None
    members: tuple[Kind, ...] = ()
    # Of an array: its number of items, if that is fixed; or the sibling that it is as long as.
    count: int = 0
    of: int = -1
    record: str = ""
    is_char: bool = False
    is_small: bool = False
    avoids_zero: bool = False
    is_inline: bool = False
    is_nullable: bool = False
    is_writable: bool = False
    # Whether the function may free it.
    is_owned: bool = False
    # Whether it is rows of a length that another parameter gives, passed as one run of items.
    is_flattened: bool = False
    # Whether the code may need more of it than is known, such as a buffer of no stated size.
    is_guessed: bool = False

    @classmethod
    def read(cls, fields: dict[str, Any]) -> Kind:
        item = fields["item"] and cls.read(fields["item"])
        inner: dict[str, Any] = {"item": item, "members": tuple(map(cls.read, fields["members"]))}
        return cls(**fields | inner)

    @functools.cached_property
    def has_pointers(self) -> bool:
        """Such as may not be null."""
        if self.is_inline and self.item:
            return self.item.has_pointers
        is_pointer = self.form in ("text", "array") and not self.is_nullable
        return is_pointer or any(member.has_pointers for member in self.members)

    @functools.cached_property
    def is_bytes(self) -> bool:
        """Whether its value is a string."""
        item = self.item
        has_bytes = (
            self.form == "array"
            and item
            and item.form == "int"
            and item.size == 1
            and item.high > 1
        )
        return self.form in ("text", "file", "path") or bool(has_bytes)


@dataclass(eq=False)
class Function:
    """`name` is as a case calls it, `module:function`; `number` is its place in the driver."""

    name: str
    number: int
    parameters: list[Kind]
    # `zero` if it is nothing or a pointer, which only `size` then tells apart.
    result: Kind = field(default_factory=lambda: Kind("zero"))
    # The struct that it makes, and how: as its result (-1), or through this parameter.
    makes: str = ""
    through: int = -1
    # The result by which it says that it has made one.
    success: int | None = None
    may_fail: bool = False
    # The struct that it frees; and whether it gives back the one to go on with.
    ends: str = ""
    renews: bool = False
    # The functions that share variables with it, and the one that must come first.
    peers: list[str] = field(default_factory=list)
    opener: str = ""
    # The missing functions that it may call, whose results a case may set.
    stubs: list[str] = field(default_factory=list)
    numbers: list[float] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    # Whether it keeps nothing from one call to the next; and whether it asks the time or the like.
    is_tidy: bool = False
    is_unsteady: bool = False

    @classmethod
    def read(cls, fields: dict[str, Any]) -> Function:
        kinds: dict[str, Any] = {
            "parameters": list(map(Kind.read, fields["parameters"])),
            "result": Kind.read(fields["result"]),
        }
        return cls(**fields | kinds)

    @property
    def unit(self) -> str:
        return self.name.replace(":", ".")

    @property
    def bare(self) -> str:
        return self.name.partition(":")[2]
