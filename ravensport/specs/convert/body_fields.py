"""A body's fields as a tool's arguments: whether they can be, how each is sent, and which go together."""

import re
from collections.abc import Iterator
from typing import Any

from ravensport.model.exchange import media
from ravensport.model.exchange.styles import QUERY_STYLES
from ravensport.model.problems import shorten
from ravensport.specs.openapi.inputs import CONCRETE_TYPE, SentBody, has_subtypes
from ravensport.specs.openapi.model import PropertyEncoding
from ravensport.specs.openapi.shapes import Shape
from ravensport.specs.openapi.spec import Spec

STRUCTURED = frozenset({"array", "object"})
_MAX_ADVICE = 500


def can_spread(spec: Spec, sent: SentBody, most: int) -> bool:
    """Whether its properties, each as an argument, can say all that the body can."""
    shape = sent.merged if has_subtypes(sent.shape) else sent.shape
    if not shape.is_a("object") or shape.additional not in (None, False) or len(shape.properties) > most:
        return False
    if not shape.properties:
        return shape.additional is False and not shape.variants

    def is_covered(variant: Shape) -> bool:
        if has_subtypes(shape):
            return not variant.additional and (not variant.variants or has_subtypes(variant))
        return not variant.variants and variant.properties.keys() <= shape.properties.keys()

    return (
        all(is_covered(spec.shapes.of(variant)) for variant in shape.variants)
        and set(shape.required) <= shape.properties.keys()
        and not any(re.search("[{}]", name) for name in shape.properties)
    )


def advice(spec: Spec, shape: Shape, arguments: dict[str, str], needed_if_sent: list[str]) -> str:
    """`arguments` are by field."""
    rule = f"With any field of the body, give {', '.join(needed_if_sent)}. " if needed_if_sent else ""
    together = " ".join(_subtypes(spec, shape, arguments)) or _alternatives(spec, shape, arguments)
    return shorten(f"{rule}{together}".strip(), _MAX_ADVICE)


def _subtypes(spec: Spec, shape: Shape, arguments: dict[str, str]) -> Iterator[str]:
    if not (has_subtypes(shape) and shape.discriminator and shape.discriminator.name in arguments):
        return
    field = shape.discriminator.name
    for variant in map(spec.shapes.of, shape.variants):
        values = spec.shapes.of(variant.properties.get(field)).enum
        if values == spec.shapes.of(shape.properties[field]).enum:
            values = [variant.name] if variant.name else None
        own = [
            arguments[name] + " (required)" * (name in variant.required)
            for name in variant.properties
            if name in arguments and name not in shape.properties
        ]
        if values:
            choice = f"{arguments[field]}={' or '.join(map(str, values))}"
            yield f"{choice} takes {', '.join(own) or 'no more'}."


def _alternatives(spec: Spec, shape: Shape, arguments: dict[str, str]) -> str:
    required = set(shape.required)
    needs = dict.fromkeys(
        " + ".join(
            arguments[name]
            for name in spec.shapes.of(variant).required
            if name in arguments and name not in required
        )
        for variant in shape.variants
    )
    if needs and all(needs):
        return f"Also give {', or '.join(needs)}."
    return (
        "Give at least one field of the body." if shape.bounds.get("minProperties") and not required else ""
    )


def field_encoding(spec: Spec, sent: SentBody, field: str, guesses: list[str]) -> dict[str, Any]:
    """A form field's entry in `encoding`, but for a file's name."""
    encoding = sent.content.encoding.get(field, PropertyEncoding())
    if field in sent.files:
        # Of several types, the file's name tells which it is.
        is_one = encoding.content_type and CONCRETE_TYPE.fullmatch(encoding.content_type)
        return {"contentType": encoding.content_type} if is_one else {}
    is_multipart = sent.content_type == media.MULTIPART
    reserved = {"allowReserved": True} if encoding.keeps_reserved and not is_multipart else {}
    types = spec.shapes.possible_types(sent.merged.properties[field])
    if encoding.style is None and encoding.explode is None and not reserved:
        kind = _part_type(encoding)
        is_said = kind and (is_multipart or (media.is_json(kind) and "array" in types))
        return {"contentType": kind} if is_said else {}
    if not types & STRUCTURED:
        return reserved
    style = encoding.style or "form"
    explode = style in ("form", "deepObject") if encoding.explode is None else encoding.explode
    if style not in QUERY_STYLES:
        guesses.append(f"the form field '{field}' has the style {style}, and is sent with commas")
        style = "form"
    is_default = style == "form" and explode and "object" not in types
    return reserved | ({} if is_default else {"style": style, "explode": explode or style == "deepObject"})


def written_out_as(spec: Spec, sent: SentBody, field: str) -> str:
    """The type of a part that is an object in a format other than JSON, which a model has to write itself."""
    kind = _part_type(sent.content.encoding.get(field, PropertyEncoding()))
    is_object = spec.shapes.of(sent.merged.properties[field]).is_a("object")
    return kind if sent.content_type == media.MULTIPART and is_object and not media.is_json(kind) else ""


def _part_type(encoding: PropertyEncoding) -> str:
    listed = (kind.strip() for kind in (encoding.content_type or "").split(","))
    return min(filter(CONCRETE_TYPE.fullmatch, listed), key=lambda kind: not media.is_json(kind), default="")
