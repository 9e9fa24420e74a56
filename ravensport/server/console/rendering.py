"""Templates into HTML. Jinja is loaded with the first page, so an unused console costs little memory."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from ravensport import __version__
from ravensport.server.console.wording import FILTERS

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, values: Mapping[str, Any]) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("ravensport.server.console"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(FILTERS)
    environment.globals["release"] = __version__
    return environment
