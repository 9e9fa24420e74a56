"""A sketch as a compact pseudo-type."""

import re
from typing import Any

from ravensport.specs.explorer.views.prose import quoted
from ravensport.specs.explorer.views.sketch import Sketch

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


def outline(sketch: Sketch, indent: str = "") -> str:
    return _outline(sketch, indent)[0]


def label(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else quoted(name)


def _outline(sketch: Sketch, indent: str) -> tuple[str, bool]:
    """The text, and whether it needs brackets to be part of a larger type."""
    options = [label(sketch["$ref"])] if "$ref" in sketch else _options(sketch, indent)
    is_compound = len(options) > 1 or "anyOf" in sketch
    written = ("|" if "enum" in sketch else " | ").join(options)
    if "title" in sketch:
        is_bare = not is_compound and written.startswith("{") and "items" not in sketch
        written = f"{label(sketch['title'])} {written if is_bare else f'({written})'}"
        is_compound = False
    if sketch.get("nullable") and written not in ("any", "null"):
        written += " | null" if is_compound and "enum" not in sketch else "|null"
        is_compound = True
    facts = _facts(sketch)
    return (f"{written} ({', '.join(facts)})", True) if facts else (written, is_compound)


def _options(sketch: Sketch, indent: str) -> list[str]:
    if "enum" in sketch:
        return [*map(quoted, sketch["enum"]), *_more(sketch, "moreValues")]
    kinds = sketch.get("type", ["object"] if "properties" in sketch or "fields" in sketch else [])
    own = [_typed(kind, sketch, indent) for kind in ([kinds] if isinstance(kinds, str) else kinds)]
    variants = list(dict.fromkeys(outline(variant, indent) for variant in sketch.get("anyOf", ())))
    variants += _more(sketch, "moreVariants")
    if not variants or variants == ["any"]:
        return own or ["any"]
    if sketch.keys() & {"properties", "fields", "items"} or (own and "any" in variants):
        return [f"{' | '.join(own)} & ({' | '.join(variants)})"]
    return variants


def _typed(kind: str, sketch: Sketch, indent: str) -> str:
    if kind == "array":
        item, is_compound = _outline(sketch.get("items", {}), indent)
        return f"({item})[]" if is_compound else f"{item}[]"
    return _object(sketch, indent) if kind == "object" else kind


def _object(sketch: Sketch, indent: str) -> str:
    inner, required = indent + " ", set(sketch.get("required", ()))
    fields = sketch.get("properties", {})
    entries = [label(name) for name in sketch.get("fields", ())]
    for name, field in fields.items():
        comment = f" // {field['description']}" if "description" in field else ""
        entries.append(f"{label(name)}{'' if name in required else '?'}: {outline(field, inner)}{comment}")
    if "additionalProperties" in sketch:
        entries.append(f"[key]: {outline(sketch['additionalProperties'], inner)}")
    if "moreFields" in sketch:
        entries += _more(sketch, "moreFields") if entries else ["…"]
    if any("description" in field for field in fields.values()) or any("\n" in entry for entry in entries):
        return "{" + "".join(f"\n{inner}{entry}" for entry in entries) + f"\n{indent}}}"
    return f"{{{', '.join(entries)}}}" if entries else "object"


def _more(sketch: Sketch, keyword: str) -> list[str]:
    return [f"… {sketch[keyword]} more"] if keyword in sketch else []


def _facts(sketch: Sketch) -> list[str]:
    facts = [sketch[keyword] for keyword in ("format", "unreadable") if keyword in sketch]
    if "pattern" in sketch:
        facts.append(
            f"/{sketch['pattern']}/" if sketch["pattern"].isprintable() else quoted(sketch["pattern"])
        )
    for low, high, unit in _RANGES:
        if low in sketch or high in sketch:
            facts.append(_range(sketch.get(low), sketch.get(high)) + unit)
    facts += [words + quoted(sketch[keyword]) for keyword, words in _LIMITS.items() if keyword in sketch]
    if "moreValues" in sketch and "enum" not in sketch:
        facts.append(f"one of {sketch['moreValues']} values")
    return facts + [word for keyword, word in _MARKS.items() if keyword in sketch]


def _range(low: Any, high: Any) -> str:
    if low is None or high is None:
        return f"max {high}" if low is None else f"min {low}"
    return f"{low}" if low == high else f"{low}..{high}"
