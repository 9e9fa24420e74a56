"""Which parts of an example's path are values."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote

from ravensport.specs.sources.examples import ExampleRequest, Field
from ravensport.specs.sources.secrecy import Secrets, is_sensitive

_WRITTEN = re.compile(
    r"\{\{([^{}]+)\}\}|\$?\{([^{}]+)\}|<([^<>]+)>|^:([A-Za-z_][\w-]*)|^\[([\w-]+)\]$|^\$(?=[A-Z])(\w+)"
)
_CAPITALS = re.compile(r"(?!(?:API|REST|JSON|XML|SOAP|RPC)$)[A-Z][A-Z_]{2,30}")
_IDENTIFIER = re.compile(
    r"-?\d[\d.,-]*|[^@]+@[^@]+|[A-Z]+-\d+|[a-z]{1,8}_(?=[a-z]*[A-Z0-9])(?=.*\d)[A-Za-z0-9]{3,}"
    r"|(?=(?:[A-Za-z]*\d){3})[A-Za-z0-9]{6,}"
)
_EXTENSION = re.compile(r"(?:\.(?:json|xml|csv|txt|html|pdf|png|jpe?g|zip)|:[a-z][A-Za-z]{2,20})$")
_BEFORE_VERSION = ("", "api", "rest", "v", "version")


@dataclass(frozen=True, slots=True)
class PathTemplate:
    server: str
    shape: str
    """With `{}` for each value, so that it is the same for every example of an operation."""
    values: list[Field]


def path_template(request: ExampleRequest, secrets: Secrets) -> PathTemplate:
    address = request.address
    base, path = address.base_path, address.path
    if re.search("[{<;]", base) or secrets.may_be_in(unquote(base)):
        base, path = "", base + path
    values: list[Field] = []
    given = dict(request.path_values)

    def variable(found: re.Match[str]) -> str:
        name = found[found.lastindex or 0]
        values.append(given.pop(name, Field(name)))
        return "\0"

    segments, before = [], base.rpartition("/")[2]
    for written in path.split("/")[1:]:
        # What follows a semicolon is mostly a session's id.
        segment = re.sub(r";[\w-]+=.*|\0", "", unquote(written), flags=re.DOTALL)
        ending = _EXTENSION.search(segment, 1)
        stem = segment[: ending.start()] if ending and not secrets.may_be_in(ending[0]) else segment
        if _WRITTEN.search(segment) and not secrets.may_be_in(_WRITTEN.sub(" ", segment)):
            segment = _WRITTEN.sub(variable, segment)
        elif value := _value_in(stem, before, secrets):
            values.append(value)
            segment = "\0" + segment[len(stem) :]
        segments.append(quote(segment, safe="\0!$&'()*+,;=:@", errors="replace").replace("\0", "{}"))
        before = "id" if "\0" in segment else segment
    origin = re.sub(
        r"[\w-]+", lambda label: "{host}" if secrets.are_in(label[0]) else label[0], address.origin
    )
    return PathTemplate(origin + base, "/" + "/".join(segments), _with_distinct_names(values, secrets))


def _value_in(segment: str, before: str, secrets: Secrets) -> Field | None:
    owner = re.sub("(?<![su])s$", "", re.sub("ies$", "y", before))
    name = f"{owner}_id" if re.fullmatch(r"(?!id$|v\d)[A-Za-z][\w-]{0,30}", owner) else "id"
    if secrets.may_be_in(segment):
        return Field(name, segment)
    if "=" in segment and not secrets.allow(segment):
        return Field(name)
    if _CAPITALS.fullmatch(segment):
        is_code = len(segment) <= 4 and segment not in ("REPO", "ORG", "USER", "NAME", "PATH", "KEY")
        return Field(name, segment) if is_code else Field(segment.lower())
    is_version = before.lower() in _BEFORE_VERSION and re.fullmatch(r"\d\d?|\d+[.-][\d.-]+", segment)
    if is_version or re.fullmatch(r"v?\d{1,2}\.\d{1,2}|v\d+", segment):
        return None
    follows_secret = is_sensitive(before) and re.search(r"\d\d", segment)
    return Field(name, segment) if follows_secret or _IDENTIFIER.fullmatch(segment[:200]) else None


def _with_distinct_names(values: list[Field], secrets: Secrets) -> list[Field]:
    uses: Counter[str] = Counter()
    named = []
    for value in values:
        name = re.sub("[^A-Za-z0-9]+", "_", value.name[:60]).strip("_")
        name = name if name and not secrets.may_be_in(name) else "id"
        uses[name] += 1
        # No name has two underscores in a row of its own.
        named.append(replace(value, name=name if uses[name] == 1 else f"{name}__{uses[name]}"))
    return named
