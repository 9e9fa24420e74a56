"""Takes a route's secrets out of text, however an upstream has escaped or encoded them."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from ravensport.model.exchange.spellings import MAX_BYTES_PER_CHARACTER, Form, bare_forms, labelled_form

REDACTED = "[redacted]"
MIN_BARE_LENGTH = 8


@dataclass(frozen=True)
class Secret:
    value: str
    label: str | None = None
    """What stands before it on the wire. A short secret would match ordinary words without it."""


class _Finder:
    """Looks for the clues of all forms in one quick pass, and for a form itself only after a clue."""

    def __init__(self, secrets: Iterable[Secret]) -> None:
        import hyperscan

        forms_by_clue: dict[str, set[Form]] = {}
        for form in (form for secret in secrets for form in _forms(secret)):
            for clue in form.clues:
                forms_by_clue.setdefault(clue, set()).add(form)
        self._forms = list(forms_by_clue.values())
        self._clues = hyperscan.Database()
        self._clues.compile(
            [clue.encode() for clue in forms_by_clue],
            ids=list(range(len(forms_by_clue))),
            flags=hyperscan.HS_FLAG_SINGLEMATCH,
        )
        # A database has working memory for one scan at a time.
        self._scanning = threading.Lock()

    def spans(self, text: str, utf8: bytes | None) -> list[tuple[int, int]]:
        suspects: set[Form] = set()
        utf8 = utf8 or text.encode(errors="surrogatepass")
        with self._scanning:
            self._clues.scan(utf8, lambda clue, *_: suspects.update(self._forms[clue]))
        return sorted(span for form in suspects for span in form.spans(text)) if suspects else []


# The explorer makes a redactor for each call, with the same secrets.
_finder_for = lru_cache(maxsize=256)(_Finder)


def _forms(secret: Secret) -> Iterable[Form]:
    if len(secret.value) >= MIN_BARE_LENGTH:
        return bare_forms(secret.value)
    return [labelled_form(secret.value, secret.label or "")]


class Redactor:
    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        self._secrets = frozenset(
            secret
            for secret in secrets
            if len(secret.value) >= MIN_BARE_LENGTH or (secret.value and secret.label)
        )
        # How far past a cut to read, so that a secret which the cut falls inside is seen whole.
        self.margin = MAX_BYTES_PER_CHARACTER * max(
            (len(secret.value) for secret in self._secrets), default=0
        )

    def __reduce__(self) -> tuple[type["Redactor"], tuple[frozenset[Secret]]]:
        return Redactor, (self._secrets,)

    def including(self, secrets: Sequence[Secret]) -> "Redactor":
        return self if self._secrets.issuperset(secrets) else Redactor([*self._secrets, *secrets])

    def redact(self, text: str, cut: int | None = None, *, utf8: bytes | None = None) -> str:
        """The text up to `cut`, with every secret that starts before there replaced.

        `utf8` is what the text was decoded from, if that is at hand. It spares encoding it again.
        """
        if not (spans := self._spans(text, utf8)):
            return text[:cut]
        cut = len(text) if cut is None else cut
        pieces = []
        position = 0
        for start, end in spans:
            if start >= cut:
                break
            if start >= position:
                pieces += [text[position:start], REDACTED]
            position = max(position, end)
        return "".join([*pieces, text[position:cut]])

    def finds_secret(self, text: str) -> bool:
        return bool(self._spans(text))

    def _spans(self, text: str, utf8: bytes | None = None) -> list[tuple[int, int]]:
        return self._finder.spans(text, utf8) if self._secrets else []

    @cached_property
    def _finder(self) -> _Finder:
        return _finder_for(self._secrets)
