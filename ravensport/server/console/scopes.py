"""Reads the fieldset of scopes.html, and the name of the key or grant that it is for."""

import re

from pydantic import TypeAdapter, ValidationError

from ravensport.model.access import KeyName, Scopes
from ravensport.model.documents.models import require_model
from ravensport.model.problems import Report
from ravensport.server.console.forms import Form


def read_name_and_scopes(form: Form) -> tuple[str, Scopes]:
    """Raises `Refused`."""
    report = Report()
    try:
        TypeAdapter(KeyName).validate_python(form["name"])
    except ValidationError:
        report.error("bad-value", ("name",), "Give it a name on one line, in at most 100 characters.")
    fields = {
        "read_only": bool(form["read_only"]),
        "tools": re.findall(r"[^\s,]+", form["tools"]) if form["tools"] else None,
        "rate_limit": form["rate_limit"] or None,
    }
    return form["name"], require_model(Scopes, fields, report)
