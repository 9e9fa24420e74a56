"""Finds the curl commands in a text, and splits each into words as its shell would. Nothing is run."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ravensport.model.problems import Refused

_COMMAND = (
    r"(?:^[ \t]*+(?:(?:PS |[A-Z]:\\)[^>\n]{0,200}>|[^\s#]{0,80}?(?: \S{1,80}\])?[$%>]|\$\w++ *+=)?|[;&|(])"
    r"[ \t]*+(?:sudo +)?(?P<program>curl(?:\.exe)?|Invoke-WebRequest|Invoke-RestMethod)"
    # A sentence can start with the word too.
    r"(?=[ \t]*+\Z|[ \t\xa0]++(?:[-'\"$^\\`%{<\u2018\u201c]|localhost|[\w-]{1,80}[.:/]\S))"
)
_STATEMENT = re.compile(
    rf"^[ \t]*+(?:#++|REM |::)(?P<comment>.*)|{_COMMAND}"
    r"|^[ \t]*+(?:\$ )?(?:(?:export +|set +)?(?P<name>\w++)=|\$(?:env:)?(?P<ps_name>\w++) *+= *+)"
    r"(?P<value>\"[^\"\n]*+\"|'[^'\n]*+'|(?!\$\(|curl|Invoke-|New-)[^\s;\"']++)"
    r"|System\.Net\.Cookie\(\"(?P<cookie>[^\"\n]*+)\", \"(?P<cookie_value>[^\"\n]*+)",
    re.MULTILINE,
)
_SIGNS_OF_POWERSHELL = re.compile(r"\AInvoke-|\s` *$|`\"|\$env:|\Acurl\.exe[^\"]*'")
_SIGNS_OF_CMD = re.compile(r"\s\^ *$|\s\^\"|\s\"[{\[]+\"\"|\Acurl\.exe|\A[^']*[ \"/=]%[A-Z_]{3,}%")
_GLANCE = 4000

_SUBSTITUTION = r"\$\((?:[^()]|\([^()]*+\))*+\)"
_EXPANSION = (
    rf"\$(?:env:)?(?P<plain>[A-Za-z_]\w*+)|\$\{{(?:env:)?(?P<braced>\w++)[^{{}}]*+\}}|{_SUBSTITUTION}"
)
# A page that drops the backslashes still starts each further line with an option.
_SPACE = r"(?P<space>[ \t\xa0]++|\n[ \t]*+(?=--?[A-Za-z])|(?<=\s)(?:#.*|\d?>>?&? *+[^\s;|]++|< ++\S++))"
_POSIX = re.compile(
    rf"(?P<joint>\\[ \t]*+(?:\n|\Z)|(?<=\s)\\(?= ))|{_SPACE}|(?P<end>[\n;|)]|&(?![\w%])|`(?!\w)|\Z)"
    r"|(?P<here_string><<<)|<<-? *+['\"]?(?P<here_end>\w++)['\"]?"
    rf"|'(?P<literal>[^']*+)'|\$'(?P<ansi>(?:[^'\\]|\\[\s\S])*+)'"
    rf"|\"(?P<double>(?:{_SUBSTITUTION}|[^\"\\]|\\[\s\S])*+)\""
    r"|(?<=\s)[\u2018\u201c](?P<curly>[^\u2019\u201d]*+)[\u2019\u201d]"
    rf"|{_EXPANSION}|`[^`\n]*+`|\\(?P<escaped>.)"
    r"|(?P<bare>\{\{\$|[\w/:.=-]++|\([^()\s'\"]*+\)|[^'\"\u2018\u201c])"
)
_IN_DOUBLE = re.compile(rf"\\\n|\\(?P<escaped>[$`\"\\])|{_EXPANSION}")
_ANSI_ESCAPE = re.compile(r"\\(?:x([\da-fA-F]{1,2})|u([\da-fA-F]{1,4})|([0-7]{1,3})|(.))", re.DOTALL)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}

_PS_STRING = r"'(?:[^']|'')*+'|\"(?:[^\"`]|`[\s\S]|\"\")*+\""
_PS_INNER = rf"{_PS_STRING}|[^()'\"]"
_POWERSHELL = re.compile(
    rf"(?P<joint>`[ \t]*+(?:\n|\Z)|--%)|{_SPACE}|(?P<end>[\n;|)]|\Z)"
    r"|@(?P<mark>['\"])\n(?P<literal>[\s\S]*?)\n(?P=mark)@"
    rf"|(?P<ps_string>{_PS_STRING})|@\{{(?P<table>(?:{_PS_STRING}|[^}}'\"])*+)\}}"
    rf"|\((?P<call>(?:{_PS_INNER}|\((?:{_PS_INNER})*+\))*+)\)"
    rf"|{_EXPANSION}|`(?P<escaped>.)|(?P<bare>[\w/:.=-]++|(?!@\{{|@['\"]\n)[^'\"(])"
)
_IN_PS_DOUBLE = re.compile(
    rf"`(?P<control>[\s\S])|\"(?P<escaped>\")|\$\(\[char\](?P<code>\d{{1,5}})\)|{_EXPANSION}"
)
_PS_ENTRY = re.compile(rf"({_PS_STRING}|[\w-]++)(?:\s*+=\s*+({_PS_STRING}|[^\s;]++))?")

_CMD_LINE = re.compile(r"(?:\^ *+\n\n?|\^.|\"[^\"\n]*+\"?|\n[ \t]*+(?=--?[A-Za-z])|&(?=\w++=)|[^\n&|>])*+")
_CMD_ESCAPE = re.compile(r"(\"[^\"\n]*+\"?)|\^ *+\n(\n?)|\^(.?)")
_CMD_VARIABLE = re.compile(r"%([A-Z_][A-Z0-9_]{2,})%(?![0-9A-F]{2})")
_ARGUMENT_PIECE = re.compile(r"(\\*+)(\"\"?)|\\++|\s++|[^\\\"\s]++")


@dataclass
class ShellCommand:
    program: str
    line: int
    comment: str
    """The one on the line above."""
    cookies: list[str]
    """Those that PowerShell's session was given."""
    words: list[str] = field(default_factory=list)
    standard_input: str | None = None


class _Unclosed(Exception):
    """Its argument is where the quote starts."""


def has_command(source: str) -> bool:
    return any(found["program"] for found in _STATEMENT.finditer(_with_plain_lines(source)))


def read_commands(source: str, assign: Callable[[str, str], None]) -> Iterator[ShellCommand]:
    """Calls `assign` for each variable that is set on the way. Any other text is passed over."""
    source = _with_plain_lines(source)
    position, line, counted, comment, cookies = 0, 1, 0, ("", 0), list[str]()
    while found := _STATEMENT.search(source, position):
        position = found.end()
        line, counted = line + source.count("\n", counted, position), position
        if found["comment"] is not None:
            comment = found["comment"].strip(), line + 1
        elif found["cookie"] is not None:
            cookies.append(f"{found['cookie']}={found['cookie_value']}")
        elif value := found["value"]:
            inner = value[1:-1] if value[0] in "'\"" else value
            assign(found["name"] or found["ps_name"], inner if value[0] == "'" else _expanded(inner))
        else:
            command = ShellCommand(found["program"], line, comment[0] if comment[1] == line else "", cookies)
            try:
                position = _read_words(source, found.start("program"), command)
            except _Unclosed as unclosed:
                start = unclosed.args[0]
                column = start - source.rfind("\n", 0, start)
                message = f"What opens at column {column} is never closed. Copy the whole command."
                raise Refused.because("syntax", message, source.count("\n", 0, start) + 1) from None
            comment, cookies = ("", 0), []
            yield command


def _with_plain_lines(source: str) -> str:
    return re.sub(r"\r\n?", "\n", source).rstrip()


def _read_words(source: str, start: int, command: ShellCommand) -> int:
    """Returns where the command ends."""
    first_line = source[start : start + _GLANCE].partition("\n")[0]
    start += len(command.program)
    if _SIGNS_OF_POWERSHELL.search(first_line):
        return _read_pieces(_POWERSHELL, source, start, command)
    if _SIGNS_OF_CMD.search(first_line):
        return _read_cmd(source, start, command)
    return _read_pieces(_POSIX, source, start, command)


def _read_pieces(grammar: re.Pattern[str], source: str, position: int, command: ShellCommand) -> int:
    words: list[list[str]] = [[]]
    here_end = here_string = None
    while (piece := grammar.match(source, position)) and piece.lastgroup != "end":
        position = piece.end()
        if piece.lastgroup in ("space", "here_string"):
            words += [[]] if words[-1] else []
            here_string = len(words) - 1 if piece.lastgroup == "here_string" else here_string
        elif piece.lastgroup == "here_end":
            here_end = piece
        elif piece.lastgroup != "joint":
            words[-1].append(_text_of(piece))
    if not piece:
        raise _Unclosed(position)
    if here_string is not None:
        command.standard_input = "".join(words.pop(here_string))
    command.words = ["".join(word) for word in words if word]
    if here_end:
        lines = re.compile(rf".*+\n((?:.*+\n)*?)[ \t]*+{here_end['here_end']}\b").match(source, position)
        if not lines:
            raise _Unclosed(here_end.start())
        is_quoted = here_end[0].endswith(("'", '"'))
        command.standard_input, position = lines[1] if is_quoted else _expanded(lines[1]), lines.end()
    return position


def _text_of(piece: re.Match[str]) -> str:
    kind = piece.lastgroup
    if kind is None:
        return "" if piece[0] == "\\\n" else "{{value}}"
    return _READINGS.get(kind, str)(piece[kind])


def _expanded(written: str) -> str:
    return _IN_DOUBLE.sub(_text_of, written)


def _ansi(written: str) -> str:
    def character(found: re.Match[str]) -> str:
        if found[4]:
            return _CONTROLS.get(found[4], found[4])
        return chr(int(found[3], 8) if found[3] else int(found[1] or found[2], 16))

    return _ANSI_ESCAPE.sub(character, written)


def _ps_value(written: str) -> str:
    if written.startswith("'"):
        value = written[1:-1].replace("''", "'")
    else:
        value = _IN_PS_DOUBLE.sub(_text_of, written[1:-1] if written.startswith('"') else written)
    # Windows PowerShell hands quotes on unescaped, so commands for it escape them once more.
    return value.replace('\\"', '"') if re.match(r'[\[{\s]+\\"', value) else value


def _ps_table(written: str) -> str:
    """As a line for each entry."""
    return "\n".join(f"{_ps_value(name)}: {_ps_value(value)}" for name, value in _PS_ENTRY.findall(written))


def _ps_call(written: str) -> str:
    """A browser wraps a body that is not ASCII in a call that encodes it."""
    found = re.search(rf"GetBytes\(({_PS_STRING})", written)
    return _ps_value(found[1]) if found else "{{value}}"


_READINGS: dict[str, Callable[[str], str]] = {
    "plain": "{{{{{}}}}}".format,
    "braced": "{{{{{}}}}}".format,
    "double": _expanded,
    "ansi": _ansi,
    "control": lambda letter: _CONTROLS.get(letter, letter),
    "code": lambda number: chr(int(number)),
    "ps_string": _ps_value,
    "table": _ps_table,
    "call": _ps_call,
}


def _read_cmd(source: str, start: int, command: ShellCommand) -> int:
    """cmd.exe takes out its carets, and then the program splits what is left by the C runtime's rules."""
    written = _CMD_LINE.match(source, start)
    assert written
    line = _CMD_VARIABLE.sub(r"{{\1}}", written[0].removesuffix(" 2"))
    line = _CMD_ESCAPE.sub(lambda found: found[1] or found[2] or found[3] or "", line)
    words: list[list[str]] = [[]]
    is_quoted = False
    for piece in _ARGUMENT_PIECE.finditer(line):
        if quotes := piece[2]:
            pairs, is_escaped = divmod(len(piece[1]), 2)
            is_doubled = is_quoted and not is_escaped and len(quotes) == 2
            words[-1].append("\\" * pairs + '"' * (is_escaped or is_doubled))
            is_quoted ^= len(quotes) - is_escaped == 1
        elif piece[0].isspace() and not is_quoted:
            words.append([])
        else:
            words[-1].append(piece[0])
    if is_quoted:
        raise _Unclosed(start + written[0].rfind('"'))
    command.words = ["".join(word) for word in words if word]
    return written.end()
