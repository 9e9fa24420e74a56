"""Specs for tests."""

import json

from ravensport.specs.openapi.spec import Spec

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
STRING = {"type": "string"}
INTEGER = {"type": "integer"}
STRINGS = {"type": "array", "items": STRING}
FILE = {"type": "string", "format": "binary"}


def ref(name, kind="schemas"):
    return {"$ref": f"#/components/{kind}/{name}"}


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def parameter(name, place="query", schema=STRING, **fields):
    return {"name": name, "in": place, "schema": schema, **fields}


def document(paths, version="3.0.3", **fields):
    return {"swagger" if version == "2.0" else "openapi": version, "paths": paths, **fields}


def getting(*parameters, path="/x", **fields):
    """A spec with the one operation `t`."""
    return document({path: {"get": {"operationId": "t", "parameters": list(parameters)}}}, **fields)


def body(schema, content_type=JSON, **content):
    return {"required": True, "content": {content_type: {"schema": schema, **content}}}


def posting(schema, content_type=JSON, *, schemas=None, version="3.0.3", method="post", **content):
    operation = {"operationId": "t", "requestBody": body(schema, content_type, **content)}
    return document({"/x": {method: operation}}, version, components={"schemas": schemas or {}})


def swagger_posting(*parameters, **operation):
    return document(
        {"/x": {"post": {"operationId": "t", "parameters": list(parameters), **operation}}}, "2.0"
    )


def as_text(spec):
    return spec if isinstance(spec, str) else json.dumps(spec)


def read(spec):
    return Spec.from_text(as_text(spec))
