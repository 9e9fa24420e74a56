"""Characters that a person cannot see, or that change how the text around them looks."""

import regex

_RUN = regex.compile(r"(?V1)((?:(?!\r\n)[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800--[ \n]])++)")
_MAX_RUNS = 1000


def spell_out(text: str) -> str:
    return _RUN.sub(lambda run: "".join(f"<U+{ord(char):04X}>" for char in run[0]), text)


def spelled_pieces(text: str) -> list[str]:
    """By turns, ordinary text and a run to highlight. Past a thousand runs, they are only spelled out."""
    return list(map(spell_out, _RUN.split(text, _MAX_RUNS)))
