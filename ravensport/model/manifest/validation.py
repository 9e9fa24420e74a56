"""JSON Schema validation that keeps to the call's time limit, whatever the schema and the value.

jsonschema is slow to load, so this is imported only once a quick check has not sufficed.
"""

import sys
from collections.abc import Callable, Hashable, Iterator
from fractions import Fraction
from functools import cache
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.protocols import Validator
from jsonschema.validators import extend, validator_for

from ravensport.model.manifest.patterns import matches
from ravensport.model.manifest.schemas import (
    REFERENCES,
    InputSchema,
    Reference,
    Schema,
    targets,
    undeclared,
)
from ravensport.model.manifest.time_limit import time_left

Errors = Iterator[ValidationError]
Keyword = Callable[[Any, Any, Any, Schema], Errors]

# Some of jsonschema is Rust, which panics where Python would raise RecursionError.
_SPARE_FRAMES = 150


def dialect_of(draft: str | None) -> Any:
    return validator_for({"$schema": draft or ""}, default=Draft202012Validator)


def validator_of(schema: InputSchema) -> Validator:
    validator: Validator = _bounded(dialect_of(schema.draft))(schema.root)
    return validator


@cache
def meta_validator_of(draft: str | None) -> Validator:
    """What judges a schema of this draft."""
    dialect = dialect_of(draft)
    validator: Validator = _bounded(dialect)(dialect.META_SCHEMA)
    return validator


def _type(validator: Any, types: str | list[str], value: Any, schema: Schema) -> Errors:
    # jsonschema would write the whole value into its message, holding the interpreter while it does.
    if not any(validator.is_type(value, name) for name in ([types] if isinstance(types, str) else types)):
        yield ValidationError("type")


def _pattern(validator: Any, pattern: str, value: Any, schema: Schema) -> Errors:
    if isinstance(value, str) and not matches(pattern, value):
        yield ValidationError("pattern")


def _pattern_properties(validator: Any, patterns: Schema, value: Any, schema: Schema) -> Errors:
    for name, item in value.items() if isinstance(value, dict) else ():
        for pattern, member in patterns.items():
            if matches(pattern, name):
                yield from validator.descend(item, member, path=name, schema_path=pattern)


def _additional_properties(validator: Any, member: Any, value: Any, schema: Schema) -> Errors:
    extras = undeclared(schema, value) if isinstance(value, dict) else []
    if extras and member is False:
        yield ValidationError("additionalProperties")
        return
    for name in extras:
        yield from validator.descend(value[name], member, path=name)


def _fits(validator: Any, value: Any, schema: Any) -> bool:
    return next(validator.descend(value, schema), None) is None


def _any_of(validator: Any, options: list[Any], value: Any, schema: Schema) -> Errors:
    # jsonschema would keep every error of every option, each with a copy of the value in its message.
    if not any(_fits(validator, value, option) for option in options):
        yield ValidationError("anyOf")


def _one_of(validator: Any, options: list[Any], value: Any, schema: Schema) -> Errors:
    if sum(_fits(validator, value, option) for option in options) != 1:
        yield ValidationError("oneOf")


def _applied(validator: Any, value: Any, schema: Schema) -> Iterator[Schema]:
    """The schema, and those under it whose view of this same value counts."""
    pending, seen = [schema], set()
    while pending:
        part = pending.pop()
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        yield part
        options = (*part.get("anyOf", ()), *part.get("oneOf", ()))
        pending += (option for option in options if _fits(validator, value, option))
        pending += (*part.get("allOf", ()), *targets(part))
        if "if" in part:
            holds = _fits(validator, value, part["if"])
            pending += (part.get(keyword, {}) for keyword in (("if", "then") if holds else ("else",)))
        if isinstance(value, dict):
            pending += (item for name, item in part.get("dependentSchemas", {}).items() if name in value)


def _unevaluated_properties(validator: Any, member: Any, value: Any, schema: Schema) -> Errors:
    if not isinstance(value, dict):
        return
    rest = value
    for part in _applied(validator, value, schema):
        if "additionalProperties" in part or (part is not schema and "unevaluatedProperties" in part):
            return
        rest = {name: rest[name] for name in undeclared(part, rest)}
    for name, item in rest.items():
        yield from validator.descend(item, {"not": {}} if member is False else member, path=name)


def _unevaluated_items(validator: Any, member: Any, value: Any, schema: Schema) -> Errors:
    if not isinstance(value, list):
        return
    rest = dict(enumerate(value))
    for part in _applied(validator, value, schema):
        time_left()
        leading = part.get("items", part.get("prefixItems", []))
        takes_all = "additionalItems" in part or (part is not schema and "unevaluatedItems" in part)
        if takes_all or not isinstance(leading, list):
            return
        rest = {
            index: item
            for index, item in rest.items()
            if index >= len(leading) and not ("contains" in part and _fits(validator, item, part["contains"]))
        }
    for index, item in rest.items():
        yield from validator.descend(item, {"not": {}} if member is False else member, path=index)


def _unique_items(validator: Any, unique: bool, value: Any, schema: Schema) -> Errors:
    if unique and isinstance(value, list) and len(set(map(_identity, value))) < len(value):
        yield ValidationError("uniqueItems")


def _identity(value: Any) -> Hashable:
    """Equal for equal JSON values, so that uniqueness needs no comparison of every pair."""
    time_left()
    if isinstance(value, dict):
        return frozenset((name, _identity(item)) for name, item in value.items())
    if isinstance(value, list):
        return ("list", *map(_identity, value))
    return isinstance(value, bool), value


def _multiple_of(validator: Any, step: float, value: Any, schema: Schema) -> Errors:
    # In decimal, as written: in binary, 19.99 is no multiple of 0.01.
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("multipleOf")


def _following(look_up: Keyword) -> Keyword:
    def follow(validator: Any, reference: str, value: Any, schema: Schema) -> Errors:
        if isinstance(reference, Reference):
            return validator.descend(value, reference.target)  # type: ignore[no-any-return]
        return look_up(validator, reference, value, schema)

    return follow


def _timed(keyword: Keyword) -> Keyword:
    def run(validator: Any, expected: Any, value: Any, schema: Schema) -> Errors:
        time_left()
        return keyword(validator, expected, value, schema)

    return run


def _check_stack() -> None:
    try:
        sys._getframe(sys.getrecursionlimit() - _SPARE_FRAMES)
    except ValueError:
        return
    raise RecursionError


@cache
def _bounded(dialect: Any) -> Any:
    keywords: dict[str, Keyword] = {
        "type": _type,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "anyOf": _any_of,
        "oneOf": _one_of,
        "unevaluatedProperties": _unevaluated_properties,
        "unevaluatedItems": _unevaluated_items,
        "uniqueItems": _unique_items,
        "multipleOf": _multiple_of,
        **{name: _following(dialect.VALIDATORS.get(name)) for name in REFERENCES},
    }
    known = {name: _timed(keywords.get(name, stock)) for name, stock in dialect.VALIDATORS.items()}
    bounded = extend(dialect, known)  # type: ignore[no-untyped-call]
    evolve = bounded.evolve

    def enter(validator: Any, schema: Any, **changes: Any) -> Any:
        """jsonschema passes here on its way into every subschema."""
        time_left()
        _check_stack()
        if isinstance(schema, dict) and "$schema" in schema:
            # It would switch to its own, unbounded class for that draft.
            schema = {keyword: value for keyword, value in schema.items() if keyword != "$schema"}
        return evolve(validator, schema=schema, **changes)

    bounded.evolve = enter
    return bounded
