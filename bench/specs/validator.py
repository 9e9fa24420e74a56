"""Asks openapi-core whether a planned request is one that the operation describes."""

import json
import re
import warnings
from urllib.parse import parse_qsl, unquote

from jsonschema_path import SchemaPath
from openapi_core import V30RequestValidator, V31RequestValidator, V32RequestValidator
from openapi_core.testing import MockRequest

from bench.specs.raw import DERIVED_HEADERS
from ravensport.model.exchange import media

UNJUDGED = "openapi-core cannot decode it"
_VALIDATORS = {"3.0": V30RequestValidator, "3.1": V31RequestValidator, "3.2": V32RequestValidator}


def can_read(raw):
    return str(raw.root.get("openapi"))[:3] in _VALIDATORS


def objection(raw, path, operation, request):
    """Why the request is not valid, or None. Credentials are the route's part, so none is asked for."""
    parameters = [
        found
        for found in operation["parameters"]
        if not raw.is_credential(found) and found["name"].lower() not in DERIVED_HEADERS
    ]
    alone = operation | {"parameters": parameters, "security": [], "servers": [{"url": "/"}]}
    root = raw.root | {"paths": {path.partition("#")[0]: {request.method.lower(): alone}}}
    content_type = request.body.content_type if request.body else ""
    readers = (
        {media.essence(content_type): lambda body, **_: json.loads(body)}
        if media.is_json(content_type)
        else {}
    )
    validator = _VALIDATORS[str(root["openapi"])[:3]](
        SchemaPath.from_dict(root), extra_media_type_deserializers=readers
    )
    # What precedes the operation's own segments is its server's.
    own_path = "/".join(["", *request.path.split("/")[-path.partition("#")[0].count("/") :]])
    sent = MockRequest(
        "http://api.test",
        request.method,
        unquote(own_path),
        args=parse_qsl(request.target.partition("?")[2], keep_blank_values=True),
        headers=dict(request.headers),
        cookies=dict(parse_qsl(dict(request.headers).get("Cookie", "").replace("; ", "&"))),
        data=request.body.content if request.body else None,
        content_type=content_type,
    )
    with warnings.catch_warnings(action="ignore"):
        try:
            return next(map(_cause, validator.iter_errors(sent)), None)
        except Exception as error:  # noqa: BLE001
            return f"{UNJUDGED}: {type(error).__name__}", str(error)


def _cause(error):
    """A kind to count it under, and the details."""
    while error.__cause__ and not hasattr(error, "schema_errors"):
        error = error.__cause__
    for found in getattr(error, "schema_errors", ()):
        kind = "oneOf, where several fit" if re.search("valid under each", found.message) else found.validator
        return f"schema: {kind}", f"{found.json_path}: {found.message[-200:]}"
    # It has no decoder for lists or nested objects in the deepObject style, or for objects in a list.
    if str(error) in ("not available", "not an object format"):
        return f"{UNJUDGED}: {error}", ""
    return type(error).__name__, str(error)
