"""Manifests for tests, and what the validator says of them."""

import json
import re

from ravensport.model.manifest.reader import validate
from ravensport.model.problems import Refused
from tests.support.gateway import one_tool

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
XML = "application/xml"
PART = re.compile(
    rb'\r\nContent-Disposition: form-data; name="([^"\\\r\n]*)"(?:; filename="([^"\\\r\n]*)")?'
    rb"(?:\r\nContent-Type: ([^\r\n]+))?\r\n\r\n(.*)",
    re.DOTALL,
)
SEND_ARGUMENTS = {"method": "POST", "bodyMode": "arguments"}


def post(body, content_type="application/json", **request):
    return {"method": "POST", "bodyMode": "template", "body": body, "contentType": content_type, **request}


def styled(**fields):
    return {"value": "{a}", **fields}


def parts_of(sent):
    """The name, file name, type and content of each part of a multipart body, read strictly."""
    boundary = sent.headers["content-type"].removeprefix(f"{MULTIPART}; boundary=")
    before, *parts, after = (b"\r\n" + sent.body).split(f"\r\n--{boundary}".encode())
    assert (before, after) == (b"", b"--\r\n")
    found = [PART.fullmatch(part).groups() for part in parts]
    return [(*(None if text is None else text.decode() for text in part[:3]), part[3]) for part in found]


def with_schema(**keywords):
    """A tool that sends its arguments as the body."""
    return one_tool(SEND_ARGUMENTS, inputSchema={"type": "object", **keywords})


def with_argument(schema, **keywords):
    return with_schema(properties={"a": schema}, **keywords)


def nested(value, depth, wrap=lambda inner: [inner]):
    for _ in range(depth):
        value = wrap(value)
    return value


def problems_of(manifest, *route):
    text = manifest if isinstance(manifest, str) else json.dumps(manifest, indent=1)
    try:
        return validate(text, *route)[1]
    except Refused as refusal:
        return refusal.problems


def assert_sole_problem(manifest, severity, code, pointer, says=""):
    problems = [found for found in problems_of(manifest) if severity in ("warning", found.severity)]
    assert [(found.severity, found.code, found.pointer) for found in problems] == [(severity, code, pointer)]
    assert says in problems[0].message
