"""What the readers make of an input."""

import json
import zlib

import pytest

from ravensport.model.problems import Refused
from ravensport.specs.openapi.packing import pack
from tests.specs.convert.drafting import draft


def as_text(source):
    return source if isinstance(source, str) else json.dumps(source)


def stored(source):
    return zlib.decompress(pack(as_text(source).encode()).packed).decode()


def made(source):
    return json.loads(stored(source))


def drafted(source, **selection):
    return draft(as_text(source), **selection)


def operations(source):
    paths = made(source)["paths"]
    return {f"{method.upper()} {path}": found for path in paths for method, found in paths[path].items()}


def parameters(operation):
    return {found["name"]: found for found in operation["parameters"]}


def body(operation):
    """Its type and its schema."""
    ((kind, content),) = operation["requestBody"]["content"].items()
    return kind, content["schema"]


def problem(source):
    with pytest.raises(Refused) as refusal:
        stored(source)
    return refusal.value.problems[0]


def collection(*items, **members):
    return {"info": {"name": "Shop"}, "item": list(items), **members}


def request(url="https://shop.test/items", name="A request", **members):
    return {"name": name, "request": {"url": url, **members}}


def entries(**values):
    return [{"key": key, "value": value} for key, value in values.items()]
