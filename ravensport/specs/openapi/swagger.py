"""Swagger 2.0's objects, respelled as OpenAPI 3's so that one reader serves both."""

from typing import Any

from ravensport.model.exchange import media
from ravensport.specs.openapi.parsing import flag, mapping, text, texts

_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_NOT_SCHEMA = ("name", "in", "required", "collectionFormat", "allowEmptyValue")


def servers(root: dict[str, Any]) -> list[dict[str, str]]:
    host, schemes = text(root.get("host")), texts(root.get("schemes"))
    scheme = "http" if "http" in schemes and "https" not in schemes else "https"
    path = "/" + text(root.get("basePath")).strip("/")
    return [{"url": f"{scheme}://{host}{path}" if host else path}]


def security_scheme(scheme: dict[str, Any]) -> dict[str, Any]:
    return {"type": "http", "scheme": "basic"} if scheme.get("type") == "basic" else scheme


def parameter(written: dict[str, Any]) -> dict[str, Any]:
    return written | {"schema": _schema(written)} | _style(written)


def request_body(parameters: list[dict[str, Any]], consumes: tuple[str, ...]) -> dict[str, Any] | None:
    """From the operation's `body` or `formData` parameters."""
    forms = [kind for kind in consumes if media.essence(kind) in (media.FORM, media.MULTIPART)]
    if body := next((found for found in parameters if found.get("in") == "body"), None):
        kinds = [kind for kind in consumes if kind not in forms] or forms or [media.JSON]
        return body | {"content": {kind: {"schema": body.get("schema", {})} for kind in kinds}}
    fields = {text(found.get("name")): found for found in parameters if found.get("in") == "formData"}
    if not fields:
        return None
    has_file = any(
        "file" in (found.get("type"), mapping(found.get("items")).get("type")) for found in fields.values()
    )
    required = [name for name, found in fields.items() if flag(found.get("required"))]
    content = {
        "schema": {
            "type": "object",
            "properties": {name: _schema(found) for name, found in fields.items()},
            "required": required,
        },
        "encoding": {name: _style(found) for name, found in fields.items()},
    }
    kinds = [media.MULTIPART] if has_file else forms or [media.FORM]
    return {"required": bool(required), "content": dict.fromkeys(kinds, content)}


def response(written: dict[str, Any], produces: tuple[str, ...]) -> dict[str, Any]:
    kinds = (produces or (media.JSON,)) if "schema" in written else ()
    return written | {"content": {kind: {"schema": written["schema"]} for kind in kinds}}


def _schema(written: dict[str, Any]) -> Any:
    return written.get("schema") or {key: value for key, value in written.items() if key not in _NOT_SCHEMA}


def _style(written: dict[str, Any]) -> dict[str, Any]:
    if written.get("type") != "array":
        return {}
    # Unlike OpenAPI 3, the default is one comma-separated value.
    collection_format = text(written.get("collectionFormat")) or "csv"
    default = "form" if written.get("in") in ("query", "formData") else "simple"
    return {"style": _STYLES.get(collection_format, default), "explode": collection_format == "multi"}
