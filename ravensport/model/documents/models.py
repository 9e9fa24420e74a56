"""Plain values into pydantic models, with failures told as problems that never repeat a value."""

from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from ravensport.model.problems import Location, Report, did_you_mean


class Strict(BaseModel):
    """A model that takes no unknown field and converts nothing, so that a slip is never a silent default."""

    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, hide_input_in_errors=True, defer_build=True
    )


Model = TypeVar("Model", bound=BaseModel)


def read_model(model: type[Model], value: Any, report: Report, at: Location = ()) -> Model | None:
    """The model, or None once the report holds the reasons."""
    try:
        return model.model_validate(value)
    except ValidationError as failure:
        for error in failure.errors(include_input=False):
            where = (*at, *_without_union_tags(error["loc"], value))
            name = next((step for step in reversed(where) if isinstance(step, str)), "The value")
            if error["type"] == "extra_forbidden":
                hint = did_you_mean(name, _field_names(model)) or " Remove it."
                report.error("unknown-field", where, f"There is no field '{name}' here.{hint}")
            elif error["type"] == "missing":
                report.error("missing-field", where, f"Add the field '{name}'.")
            elif error["type"] == "value_error":
                report.error("bad-value", where, error["msg"].removeprefix("Value error, "))
            elif error["type"].startswith("union_tag"):
                tag, choices = (error["ctx"].get(key, "") for key in ("discriminator", "expected_tags"))
                report.error("bad-value", where, f"Set {tag}{choices and ' to one of '}{choices}.")
            elif error["type"] in ("model_type", "model_attributes_type", "dict_type"):
                report.error("wrong-type", where, f"{name} should be an object (in TOML, a table).")
            else:
                report.error("bad-value", where, f"{name}: {error['msg']}.")
        return None


def require_model(model: type[Model], value: Any, report: Report) -> Model:
    """The model, or `Refused` with all that the report holds."""
    found = read_model(model, value, report)
    report.conclude()
    assert found
    return found


def _without_union_tags(location: Location, value: Any) -> Iterator[str | int]:
    """Pydantic names the chosen member of a union as a step, which the document doesn't have."""
    for step in location[:-1]:
        if (isinstance(value, list) and isinstance(step, int)) or (isinstance(value, dict) and step in value):
            value = value[step]  # type: ignore[index]
            yield step
    yield from location[-1:]


def _field_names(annotation: Any) -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield field.alias or name
            yield from _field_names(field.annotation)
    for argument in get_args(annotation):
        yield from _field_names(argument)
