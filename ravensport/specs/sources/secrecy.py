"""What of an example may be repeated. In doubt it may not: a missing example costs little."""

import re
from urllib.parse import unquote

from ravensport.model.exchange import slots

_SENSITIVE = (
    r"pass(?:word|wd|phrase|code)?|pwd?|secrets?|tokens?|tkn|keys?|auth|authorization|credentials?|cookies?|jwt"
    r"|bearer|sess|session|sid|[cx]srf|t?otp|pin|cv[cv]|card|ssn|sig|signature|hmac|nonce|assertion|verifier"
)
_SENSITIVE_NAME = re.compile(
    rf"(?<![a-z])(?:{_SENSITIVE})(?![a-z])|passw|secret|sess(?:ion)?id|^(?:code|p)$"
    r"|(?:auth|access|verification|security|recovery|reset|mfa|sms).?code"
)
_LABEL = re.compile(rf"(?:{_SENSITIVE})[\\\"' ]{{0,4}}[:=>]|://[^/]*@", re.IGNORECASE)
# In prose: `password: x`, `Basic x`, `-u name:x` and `//name:x@`.
_LABELLED = re.compile(
    r"((?:pass(?:word|wd)?|secret|token|key|cookie|session)[\\\"'*` ]{0,4}[:=][\\\"'*` ]{0,4}"
    r"|\b(?:bearer|basic|token) (?=[^\s\"'`]{0,40}[0-9=])|(?:-u|--user) [\"']?[^\s:]{0,80}:"
    r"|://[^\s/:@]{0,80}:(?=[^\s/@]{1,200}@))[^\s\"'`&@<{\[$]++",
    re.IGNORECASE,
)
_STAND_IN = re.compile(
    r"(?i)pass(word|wd)|secret|string|example|sample|testing|default|public|private|bearer|session|api[_-]?key"
    r"|(access|refresh|auth)[_-]?token|client[_-]?secret|user(name)?|postman|localhost"
)
_WORD = re.compile(r"[^\s\"'`,;:=&?/<>(){}\[\]]{6,}")
_RUN = re.compile(r"[A-Za-z0-9+_-]{16,}")
_SYLLABLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SHORTEST, _COMPARED = 6, 24


def is_sensitive(name: str) -> bool:
    """Whether a value under this name is better not shown."""
    words = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return slots.names_a_secret(name) or _SENSITIVE_NAME.search(words) is not None


def looks_random(value: str) -> bool:
    if UUID.search(value) or slots.find_tokens(value):
        return True
    for run in _RUN.findall(value):
        if len(_SYLLABLE.findall(run)) * 3 > len(run) and re.search("[a-z][A-Z]", run):
            return True
        for part in re.findall("[A-Za-z0-9]{16,}", run):
            numbers = re.findall("[0-9]+", part)
            if len(numbers) > 1 or sum(map(len, numbers)) > 3 or len(part) >= 40:
                return True
    return False


class Secrets:
    """The values that an input uses as secrets, so that they are known wherever else it has them."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._words: set[str] = set()
        self._lengths: dict[str, set[int]] = {}
        """Of the words, by how they start."""

    def add(self, value: str) -> None:
        self._values.add(value)
        written = re.sub(r"\{\{[^{}]*\}\}", " ", value)
        for word in _WORD.findall(f"{written} {unquote(written)}"):
            # "password" or "<your access token>" must not take a word out of every path and sentence.
            if not (_STAND_IN.fullmatch(word) or (word != value and re.fullmatch("[A-Z]?[a-z]{,13}", word))):
                self._words.add(word[:_COMPARED])
                self._lengths.setdefault(word[:_SHORTEST], set()).add(len(word[:_COMPARED]))

    def are_in(self, written: str) -> bool:
        return any(
            written[start : start + length] in self._words
            for start in range(len(written) - _SHORTEST + 1 if self._words else 0)
            for length in self._lengths.get(written[start : start + _SHORTEST], ())
        )

    def may_be_in(self, written: str) -> bool:
        return looks_random(written) or self.are_in(written)

    def allow(self, example: str) -> bool:
        plain = unquote(example)
        return not (example in self._values or _LABEL.search(plain) or self.removed_from(plain) != plain)

    def removed_from(self, prose: str) -> str:
        return self.masked_in(_LABELLED.sub(r"\1[redacted]", slots.mask_tokens(prose)))

    def masked_in(self, code: str) -> str:
        """For text in which `password: String` gives nothing away."""
        return _WORD.sub(lambda word: "[redacted]" if self.may_be_in(word[0]) else word[0], code)
