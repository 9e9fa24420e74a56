"""A spec's text into values, read as the types that they should have: real specs are full of small slips."""

import json
from typing import Any

from ravensport.model.documents import jsonc, yaml
from ravensport.model.documents.jsonc import WrittenFloat
from ravensport.model.documents.yaml import WrittenInt
from ravensport.model.problems import Refused

_OTHER_DOCUMENTS = {
    "asyncapi": "an AsyncAPI document, which describes messages and not HTTP requests",
    "discoveryVersion": "a Google discovery document. Convert it to OpenAPI first",
    "swaggerVersion": "a Swagger 1 document. Upgrade it to Swagger 2.0 or OpenAPI 3 first",
    "__export_format": "an Insomnia export. Export the API as OpenAPI instead",
    "tools": "a manifest, not an OpenAPI document",
    "$schema": "a JSON Schema, which describes data and no operations",
}
MAX_PROSE = 20_000


def parse_value(source: str) -> Any:
    """JSON or YAML, told apart by the first character."""
    if not source.lstrip().startswith(("{", "[", "//", "/*")):
        return yaml.parse(source)
    try:
        return json.loads(source, parse_constant=str)
    except (ValueError, RecursionError):
        pass
    try:
        return jsonc.parse(source)
    except Refused as not_json:
        try:
            return yaml.parse(source)
        except Refused:
            raise not_json from None


def parse_spec(source: str) -> dict[str, Any]:
    start = source.lstrip()[:200].lower()
    if start.startswith("<"):
        what = "an HTML page" if "html" in start else "HTML or XML"
        raise _not_a_spec(
            f"{what}. Use the address of the JSON or YAML file itself, which a docs page links to"
        )
    value = parse_value(source)
    root = mapping(value)
    version = text(root.get("openapi") or root.get("swagger"))
    if version.split(".")[0] in ("2", "3"):
        return root
    if version:
        raise Refused.because(
            "not-a-spec", f"Version {version[:20]} is not supported. Use Swagger 2.0 or OpenAPI 3.0 to 3.2."
        )
    collection = mapping(root.get("collection")) or root
    if "item" in collection or "_postman_id" in mapping(collection.get("info")):
        raise _not_a_spec("a Postman collection. Convert it to OpenAPI first")
    other = next((what for key, what in _OTHER_DOCUMENTS.items() if key in root), None)
    raise _not_a_spec(
        other or ("empty" if value is None else "no OpenAPI document: it has no 'openapi' or 'swagger' field")
    )


def _not_a_spec(what: str) -> Refused:
    return Refused.because("not-a-spec", f"This is {what}.")


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: Any) -> str:
    """A number or boolean counts as the text that it was written as."""
    if isinstance(value, str):
        # JSON can spell half a surrogate pair, which no later step could encode.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, WrittenFloat | WrittenInt):
        return value.text
    return str(value).lower() if isinstance(value, int | float) else ""


def prose(value: Any) -> str:
    """Cut, as `$ref`s can repeat one long description any number of times."""
    return text(value[:MAX_PROSE] if isinstance(value, str) else value).strip()


def texts(value: Any) -> tuple[str, ...]:
    return tuple(filter(None, map(text, [value] if isinstance(value, str) else sequence(value))))


def flag(value: Any) -> bool:
    return value is True or value == "true"
