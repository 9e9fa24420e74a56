"""TOML, and the lines of its tables and keys."""

import re
import tomllib
from typing import Any

from ravensport.model.documents.jsonc import Outline
from ravensport.model.problems import Location, Refused

_TABLE = re.compile(r"\s*(\[\[?)([^\[\]=]+)\]")
_KEY = re.compile(r"\s*([\w.\"'-]+)\s*=")


def parse_with_outline(text: str) -> tuple[dict[str, Any], Outline]:
    try:
        return tomllib.loads(text), _outline(text)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        message = f"This is not valid TOML: {error}."
        if "Unescaped" in message or "hex value" in message or "Unicode" in message:
            message += " Put a Windows path in 'single quotes'."
        raise Refused.because(
            "syntax", message, int(line[1]) if line else text.rstrip().count("\n") + 1
        ) from None
    except ValueError:
        raise Refused.because("syntax", "A number has too many digits. Quote it.") from None
    except RecursionError:
        raise Refused.because("too-deep", "This nests too deeply. Flatten it.") from None


def _outline(text: str) -> Outline:
    """`tomllib` keeps no positions. What starts a line is enough to lead a reader there."""
    outline = Outline()
    table: Location = ()
    lengths: dict[Location, int] = {}
    for number, line in enumerate(text.split("\n"), start=1):
        if header := _TABLE.match(line):
            table = _steps(header[2])
            if header[1] == "[[":
                lengths[table] = lengths.get(table, 0) + 1
                table = (*table, lengths[table] - 1)
            outline.lines.setdefault(table, number)
        elif key := _KEY.match(line):
            outline.lines.setdefault(table + _steps(key[1]), number)
    return outline


def _steps(dotted: str) -> Location:
    return tuple(step.strip(" \t\"'") for step in dotted.split("."))
