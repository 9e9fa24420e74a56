"""An abridged schema as a compact pseudo-type."""

import re
from typing import Any

from ravensport.model.manifest.schemas import Schema
from ravensport.specs.prose import quoted

_PLAIN_NAME = re.compile(r"[\w$@.\[\]/+-]+")
_RANGES = (
    ("minimum", "maximum", ""),
    ("minLength", "maxLength", " chars"),
    ("minItems", "maxItems", " items"),
    ("minProperties", "maxProperties", " fields"),
)
_LIMITS = {
    "exclusiveMinimum": ">",
    "exclusiveMaximum": "<",
    "multipleOf": "multiple of ",
    "default": "default ",
}
_MARKS = {
    "uniqueItems": "unique",
    "deprecated": "deprecated",
    "readOnly": "read-only",
    "writeOnly": "write-only",
}


def outline(schema: Schema, indent: str = "") -> str:
    return _outline(schema, indent)[0]


def label(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else quoted(name)


def _outline(schema: Schema, indent: str) -> tuple[str, bool]:
    """The text, and whether it needs brackets to be part of a larger type."""
    options = [label(schema["$ref"])] if "$ref" in schema else _options(schema, indent)
    is_compound = len(options) > 1 or "anyOf" in schema
    written = ("|" if "enum" in schema else " | ").join(options)
    if "title" in schema:
        is_bare = not is_compound and written.startswith("{") and "items" not in schema
        written = f"{label(schema['title'])} {written if is_bare else f'({written})'}"
        is_compound = False
    if schema.get("nullable") and written not in ("any", "null"):
        written += " | null" if is_compound and "enum" not in schema else "|null"
        is_compound = True
    facts = _facts(schema)
    return (f"{written} ({', '.join(facts)})", True) if facts else (written, is_compound)


def _options(schema: Schema, indent: str) -> list[str]:
    if "enum" in schema:
        return [*map(quoted, schema["enum"]), *_more(schema, "moreValues")]
    kinds = schema.get("type", ["object"] if "properties" in schema or "fields" in schema else [])
    own = [_typed(kind, schema, indent) for kind in ([kinds] if isinstance(kinds, str) else kinds)]
    variants = list(dict.fromkeys(outline(variant, indent) for variant in schema.get("anyOf", ())))
    variants += _more(schema, "moreVariants")
    if not variants or variants == ["any"]:
        return own or ["any"]
    if schema.keys() & {"properties", "fields", "items"} or (own and "any" in variants):
        return [f"{' | '.join(own)} & ({' | '.join(variants)})"]
    return variants


def _typed(kind: str, schema: Schema, indent: str) -> str:
    if kind == "array":
        item, is_compound = _outline(schema.get("items", {}), indent)
        return f"({item})[]" if is_compound else f"{item}[]"
    return _object(schema, indent) if kind == "object" else kind


def _object(schema: Schema, indent: str) -> str:
    inner, required = indent + " ", set(schema.get("required", ()))
    fields = schema.get("properties", {})
    entries = [label(name) for name in schema.get("fields", ())]
    for name, field in fields.items():
        comment = f" // {field['description']}" if "description" in field else ""
        entries.append(f"{label(name)}{'' if name in required else '?'}: {outline(field, inner)}{comment}")
    if "additionalProperties" in schema:
        entries.append(f"[key]: {outline(schema['additionalProperties'], inner)}")
    if "moreFields" in schema:
        entries += _more(schema, "moreFields") if entries else ["…"]
    if any("description" in field for field in fields.values()) or any("\n" in entry for entry in entries):
        return "{" + "".join(f"\n{inner}{entry}" for entry in entries) + f"\n{indent}}}"
    return f"{{{', '.join(entries)}}}" if entries else "object"


def _more(schema: Schema, keyword: str) -> list[str]:
    return [f"… {schema[keyword]} more"] if keyword in schema else []


def _facts(schema: Schema) -> list[str]:
    facts = [schema[keyword] for keyword in ("format", "unreadable") if keyword in schema]
    if "pattern" in schema:
        facts.append(
            f"/{schema['pattern']}/" if schema["pattern"].isprintable() else quoted(schema["pattern"])
        )
    for low, high, unit in _RANGES:
        if low in schema or high in schema:
            facts.append(_range(schema.get(low), schema.get(high)) + unit)
    facts += [words + quoted(schema[keyword]) for keyword, words in _LIMITS.items() if keyword in schema]
    if "examples" in schema:
        facts.append(f"e.g. {' or '.join(map(quoted, schema['examples']))}")
    if "moreValues" in schema and "enum" not in schema:
        facts.append(f"one of {schema['moreValues']} values")
    return facts + [word for keyword, word in _MARKS.items() if keyword in schema]


def _range(low: Any, high: Any) -> str:
    if low is None or high is None:
        return f"max {high}" if low is None else f"min {low}"
    return f"{low}" if low == high else f"{low}..{high}"
