"""A spec's text into a value, and what to say when it is something else."""

import json
from typing import Any

from ravensport.model.documents import jsonc, yaml
from ravensport.model.problems import Refused
from ravensport.specs.openapi.loose import mapping, text

_OTHER_DOCUMENTS = {
    "asyncapi": "an AsyncAPI document, which describes messages and not HTTP requests",
    "discoveryVersion": "a Google discovery document. Convert it to OpenAPI first",
    "swaggerVersion": "a Swagger 1 document. Upgrade it to Swagger 2.0 or OpenAPI 3 first",
    "__export_format": "an Insomnia export. Export the API as OpenAPI instead",
    "tools": "a manifest, not an OpenAPI document",
    "$schema": "a JSON Schema, which describes data and no operations",
}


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
