"""The forms in which an upstream may echo a secret, as regular expressions."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from html.entities import html5
from urllib.parse import quote_plus

# More than any encoder spends on a character.
MAX_BYTES_PER_CHARACTER = 128

# Compiling a pattern holds the event loop, so of a long text only this much of each end is spelled out.
_END_LENGTH = 32
_CLUE_LENGTH = 12
_JSON_SHORTHANDS = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}
# What one character may have been turned into, by a form's encoding or decoding, or by base64url.
_IN_FORMS = {"+": "+ ", " ": "+ "}
_IN_BASE64 = {"+": "+-", "/": "/_"}
_HEX_SEPARATORS = ("", " ", ":", "-")
# Every escape of a letter or digit holds one of these. Plain strings are far quicker to find than patterns.
_ESCAPE_CLUES = (
    *("%{0:x}", "%25{0:x}", "%2525{0:x}", "u00{0:x}", r"\\x{0:x}"),
    *("#{0};", "#0{0};", "00{0};", "%23{0}%3b", "x{0:x};", "x0{0:x};", "00{0:x};", "x{0:x}%3b"),
)
_PERCENT = "(?:%|&(?:#0?37|#x25|percnt);)(?:25){0,2}"
_AMPERSAND = r"(?:&|%(?:25)?26|\\u0026)"
_MAX_LEAD_LENGTH = 32
_MAX_LABEL_DISTANCE = 200
_LINE_BREAK = r"(?:[\r\n][ \t]*|\\{1,4}[rn]|%0[AaDd]|&#(?:1[03]|x0?[AaDd]);){0,2}"
_AFTER_LABEL = r"""(?:[\s"'\\:=+\[]|\\[rn]|&(?:quot|#0?3[49]|#x2[27]);|%(?:25)?(?:20|22|3[AaDd])){0,16}"""


@dataclass(frozen=True, eq=False)
class Form:
    clues: tuple[str, ...]
    """Simple patterns over UTF-8. A text that has none of them cannot hold this form."""
    write_pattern: Callable[[], str]
    """Its first group is the secret, unless the group `miss` took part."""
    lead: str = ""
    """What goes with it if it stands just before. At the start of the pattern it would slow the search."""

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        for match in self._pattern.finditer(text):
            if match.groupdict().get("miss") is not None:
                continue
            start, end = match.span(1)
            lead = self.lead and re.compile(self.lead).search(text, start - _MAX_LEAD_LENGTH, start)
            yield lead.start() if lead else start, end

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(self.write_pattern())


def bare_forms(secret: str) -> Iterator[Form]:
    stretch = _telling_stretch(secret)
    yield Form((_clue(stretch, _IN_FORMS), *_escape_clues(stretch)), lambda: f"({_escaped(secret)})")
    content = secret.encode(errors="replace")
    yield _hex_form(content)
    # What is put in base64 is often a URL or JSON, as in a paging cursor.
    for inner in dict.fromkeys([content, quote_plus(content).encode(), json.dumps(secret)[1:-1].encode()]):
        yield from (_base64_form(inner, offset) for offset in range(3))


def labelled_form(secret: str, label: str) -> Form:
    def write_pattern() -> str:
        before = "".join("[-_]" if char in "-_" else _spellings(char) for char in label)
        return f"(?i:{before}){_AFTER_LABEL}({_escaped(secret)})"

    # The secret alone would be a clue in most texts.
    word = max(re.split("[^A-Za-z0-9]", label), key=len)[-_CLUE_LENGTH:]
    stretch = _telling_stretch(secret)
    clue = f"(?si:{word}.{{0,{_MAX_LABEL_DISTANCE}}}){_clue(stretch, _IN_FORMS)}"
    return Form((clue, *_escape_clues(word + stretch)), write_pattern)


def _escaped(secret: str) -> str:
    return _opening(secret[0]) + _abridged(secret, _IN_FORMS)


def _escape_clues(stretch: str) -> list[str]:
    """For when the letters and digits of a stretch do not all stand as they are."""
    return [f"(?i){clue.format(ord(char))}" for char in stretch if _is_plain(char) for clue in _ESCAPE_CLUES]


def _hex_form(content: bytes) -> Form:
    end = content[-_CLUE_LENGTH // 2 :].hex(" ")
    return Form(
        tuple(f"(?i){end.replace(' ', separator)}" for separator in _HEX_SEPARATORS),
        lambda: f"(?i)({_abridged(content.hex(), {}, _letter_or_spellings, '[ :-]?', ' :-')})",
    )


def _base64_form(content: bytes, offset: int) -> Form:
    """For content that starts this many bytes into a group of three."""
    encoded = base64.b64encode(bytes(offset) + content).decode()
    # The characters at its edges also hold bits of its neighbours.
    last, shared_bits = divmod((offset + len(content)) * 8, 6)
    core = encoded[offset + 1 if offset else 0 : last]

    edge = f"(?:[A-Za-z0-9]|{_spellings('+-/_')})"

    def write_pattern() -> str:
        after = f"(?:{_LINE_BREAK}{edge}{_spellings('=')}{{0,2}})?" if shared_bits else ""
        spelled = _abridged(core, _IN_BASE64, _letter_or_spellings, _LINE_BREAK, " \t\r\n")
        return f"({spelled}{after})"

    # Two, as a line may break inside one.
    end = core[-2 * _CLUE_LENGTH :]
    halves = end[: len(end) // 2], end[len(end) // 2 :]
    clues = tuple(_clue(_telling_stretch(half), _IN_BASE64) for half in halves)
    return Form(clues, write_pattern, rf"{edge}{_LINE_BREAK}\Z" if offset else "")


def _telling_stretch(text: str) -> str:
    """From its longest run of letters and digits. Of a long run the end, as tokens often start alike."""
    runs = reversed([run.span() for run in re.finditer("[A-Za-z0-9]+", text)])
    start, end = max(runs, key=lambda span: span[1] - span[0], default=(0, 0))
    return text[max(start, end - _CLUE_LENGTH) :][:_CLUE_LENGTH]


def _clue(stretch: str, alike: dict[str, str]) -> str:
    """Matches the stretch as far as its first escape."""
    clue = ""
    for char in reversed(stretch):
        if _is_plain(char):
            clue = char + clue
        elif char.isascii():
            codes = "".join(rf"\x{ord(one):02x}" for one in alike.get(char, char))
            clue = rf"(?:[%&\\]|[{codes}]{clue})"
        else:
            clue = r"[%&\\\x80-\xff]"
    return clue


def _is_plain(chars: str) -> bool:
    return chars.isascii() and chars.isalnum()


def _opening(char: str) -> str:
    """Spares trying every spelling of the first character at every position."""
    starts = _IN_FORMS.get(char, char) + _as_latin_1(char)[0]
    return rf"(?=[%&\\{re.escape(starts)}])"


def _spellings(chars: str) -> str:
    """A pattern for any one of these: as it is, and URL-, JSON- or HTML-escaped, even one over another."""
    if _is_plain(chars):
        code = ord(chars)
        entity = rf"(?:&|%26|\\{{1,4}}u0026)(?:amp;|#0?38;|#x26;){{0,2}}(?:#|%23)(?:{_numbers(chars)})"
        return (
            rf"(?:{chars}|(?i:(?:%(?:25){{0,2}}|(?:\\|%5c){{1,4}}u00|\\{{1,4}}x){code:x}|{entity}(?:;|%3b)))"
        )
    # Many servers read a header's bytes as Latin-1, and echo them so.
    readings = [*chars, *(_as_latin_1(char) for char in chars if not char.isascii())]
    literal = _any(map(re.escape, readings))
    backslash = _mark("\\")
    shorthands = [_JSON_SHORTHANDS[char] for char in chars if char in _JSON_SHORTHANDS]
    in_code = _any([*shorthands, *(form for reading in readings for form in _in_code(reading))])
    in_url = _any(_PERCENT + char.encode().hex(" ").replace(" ", _PERCENT) for char in chars)
    end = _mark(";")
    start = f"{_AMPERSAND}(?:(?:amp|#0?38|#x26){end}){{0,2}}"
    in_html = f"{start}{_any([_mark('#') + _any(map(_numbers, chars)), *_entity_names(chars)])}{end}"
    # Longer forms first, so that a match takes all of an escape. No text may match in two ways, or a
    # near miss would take exponential time.
    quoting = f"{backslash}{{0,7}}"
    escaped = _any([in_html, in_url] if chars == "&" else [in_url, in_html])
    return f"(?i:{quoting}{escaped}|{backslash}{{1,4}}{in_code}|{quoting}(?-i:{literal}))"


def _letter_or_spellings(chars: str) -> str:
    return chars if _is_plain(chars) else _spellings(chars)


def _abridged(
    text: str,
    alike: dict[str, str],
    spell: Callable[[str], str] = _spellings,
    between: str = "",
    between_chars: str = "",
) -> str:
    def spelled(part: str) -> str:
        return between.join(spell(alike.get(char, char)) for char in part)

    start, middle, end = text[:_END_LENGTH], text[_END_LENGTH:-_END_LENGTH], text[-_END_LENGTH:]
    if not middle:
        return spelled(text)
    # Any stretch will do that is long enough, and has only what a spelling of the text could have.
    own = "".join(alike.get(char, char) + _as_latin_1(char) for char in sorted(set(text))) + between_chars
    possible = rf"[A-Za-z0-9%\\&#;{re.escape(own)}]"
    # The shortest such stretch, unless the end also stands earlier and would stop it too soon.
    stretch = f"{possible}{{{len(middle)},}}{'' if end in text[:-1] else '?'}"
    # If no end follows one start, none follows a later one in that stretch. Trying each takes quadratic time.
    return f"{spelled(start)}(?:{stretch}{spelled(end)}|(?P<miss>{possible}*))"


def _mark(char: str) -> str:
    """The punctuation of one escape, which a second encoder may have escaped in turn."""
    code = ord(char)
    entity = _any([f"#0?{code}", f"#x{code:x}", *_entity_names(char)])
    return rf"(?:{re.escape(char)}|%(?:25)?{code:x}|\\u00{code:x}|&{entity};)"


def _in_code(text: str) -> Iterator[str]:
    """As in a string of JSON or JavaScript, after the first backslash."""
    backslashes = _mark("\\") + "{1,4}"
    yield backslashes.join(f"u{unit}" for unit in text.encode("utf-16-be").hex(" ", 2).split())
    if max(text) <= "\xff":
        yield backslashes.join(f"x{ord(char):02x}" for char in text)


def _numbers(char: str) -> str:
    return f"0{{0,5}}{ord(char)}|x0{{0,4}}{ord(char):x}"


def _entity_names(chars: str) -> list[str]:
    return sorted({name for char in chars for name in _entities().get(char, ())})


@cache
def _entities() -> dict[str, list[str]]:
    names = defaultdict(list)
    for name, text in html5.items():
        names[text].append(name.rstrip(";").lower())
    return names


def _as_latin_1(char: str) -> str:
    return char.encode().decode("latin-1")


def _any(patterns: Iterable[str]) -> str:
    return f"(?:{'|'.join(patterns)})"
