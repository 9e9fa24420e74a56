"""Names for TypeScript types."""

import re

from ravensport.model.exchange.request import CallRefused
from ravensport.model.problems import shorten

_MAX_NAME = 100
# A type with one of these names would hide the built-in one from the code that it is pasted into.
_GLOBALS = re.compile(
    "Array|ArrayBuffer|Awaited|BigInt|Blob|Boolean|Date|Document|Element|Error|Event|Exclude|Extract|File|FormData"
    "|Function|Headers|Iterable|Iterator|JSON|Map|Math|Node|NonNullable|Number|Object|Omit|Parameters|Partial|Pick"
    "|Promise|Proxy|Readonly|ReadonlyArray|Record|RegExp|Request|Required|Response|ReturnType|Set|String|Symbol|URL"
)


class TypeNames:
    """Each starts with a capital or holds one, so none is a reserved word."""

    def __init__(self, prefix: str) -> None:
        if prefix and not re.fullmatch(r"[A-Za-z_$][\w$]{0,39}", prefix, re.ASCII):
            raise CallRefused(
                f"name_prefix '{shorten(prefix)}' cannot start a TypeScript name. "
                "Use up to 40 letters, digits, _ or $, with no digit first."
            )
        self._prefix = prefix
        self._copies: dict[str, int] = {}

    def claim(self, written: str, suffix: str = "") -> str:
        letters = "".join(letter if f"a{letter}".isidentifier() else "_" for letter in written[-_MAX_NAME:])
        stem = "".join(word[:1].upper() + word[1:] for word in letters.split("_")) or "Schema"
        name = self._prefix + (stem if stem[0].isalpha() else f"T{stem}") + suffix
        if _GLOBALS.fullmatch(name):
            name += "Model"
        candidate = name
        while candidate in self._copies:
            self._copies[name] += 1
            candidate = f"{name}{self._copies[name]}"
        self._copies[candidate] = 1
        return candidate
