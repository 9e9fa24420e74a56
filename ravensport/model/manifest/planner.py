"""Checked arguments into a request."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ravensport.model.documents.jsonc import WrittenFloat
from ravensport.model.exchange import media
from ravensport.model.exchange.bodies import Body, JsonBody, RawBody, is_form
from ravensport.model.exchange.encoding import escape
from ravensport.model.exchange.request import SAFE_METHODS, CallRefused, Plan, Request
from ravensport.model.exchange.styles import Style
from ravensport.model.manifest.bodies import FormField, decode_base64, encode_form, styled_pairs
from ravensport.model.manifest.filling import ABSENT, Values, header_text, markup_text
from ravensport.model.manifest.model import FieldEncoding, RequestTemplate, StyledValue
from ravensport.model.manifest.template import Template
from ravensport.model.problems import listing


@dataclass(frozen=True, slots=True)
class _Parameter:
    name: str
    value: Template
    style: Style | None

    @classmethod
    def parse(cls, name: str, written: str | StyledValue, default_style: str) -> "_Parameter":
        if isinstance(written, str):
            return cls(name, Template.parse(written), None)
        value = Template.parse(written.value)
        return cls(
            name, value, _style(written.style or default_style, written.explode) if value.whole else None
        )


class Planner:
    """One request template, parsed once. `files` names the multipart fields that come in base64."""

    def __init__(
        self, template: RequestTemplate, selector: str | None = None, files: frozenset[str] = frozenset()
    ) -> None:
        self.template = template
        self._selector = selector
        self._segments = [Template.parse(segment) for segment in template.path.split("/")]
        self._query = [_Parameter.parse(name, value, "form") for name, value in template.query.items()]
        self._query_names = {name.lower() for name in template.query}
        self._headers = [_Parameter.parse(name, value, "simple") for name, value in template.headers.items()]
        self._body = _parse_strings(template.body, is_form(template.content_type))
        self._files = files
        self._encoding = dict.fromkeys(files, FieldEncoding.model_construct()) | template.encoding
        self._filenames = {
            name: Template.parse(field.filename)
            for name, field in template.encoding.items()
            if field.filename
        }
        parameters = (parameter.value for parameter in (*self._query, *self._headers))
        texts = (*self._segments, *parameters, *self._filenames.values())
        self.outside_body = {selector, *(found.name for text in texts for found in text.placeholders)}

    def plan(self, arguments: Mapping[str, Any]) -> Plan:
        values = Values(arguments)
        request = Request(
            self.template.method,
            "/".join([values.segment(segment) for segment in self._segments]),
            tuple(self._plan_query(values)),
            tuple(self._plan_headers(values)),
            self._plan_body(values),
        )
        return Plan(request, self.template.path, self._account_for_dropped(values))

    def _plan_query(self, values: Values) -> Iterator[tuple[str, str]]:
        for parameter in self._query:
            name = parameter.name
            if parameter.style is None:
                if (text := values.text(parameter.value)) is not None:
                    yield escape(name), escape(text)
            elif (value := values.json(parameter.value, carries_null=False)) is not ABSENT:
                yield from styled_pairs(
                    parameter.style, name, value, self._query_names, values.count, escaped=True
                )

    def _plan_headers(self, values: Values) -> Iterator[tuple[str, str]]:
        for parameter in self._headers:
            if parameter.style is None:
                if (text := values.text(parameter.value, header_text)) is not None:
                    yield parameter.name, text
            elif (value := values.json(parameter.value, carries_null=False)) is not ABSENT:
                argument = parameter.value.placeholders[0].name
                if (text := parameter.style.header(argument, value)) is not None:
                    yield parameter.name, header_text(argument, text)

    def _plan_body(self, values: Values) -> Body | None:
        content_type = self.template.content_type
        if self.template.body_mode == "none":
            return None
        if self.template.body_mode == "arguments":
            value = {name: item for name, item in values.arguments.items() if name not in self.outside_body}
        elif isinstance(self._body, Template) and not (media.is_json(content_type) or is_form(content_type)):
            return self._plan_raw_body(self._body, values)
        elif (value := values.json(self._body, carries_null=not is_form(content_type))) is ABSENT:
            if not isinstance(self._body, dict):
                return None
            value = {}
        return self._plan_form(value, values) if is_form(content_type) else JsonBody(content_type, value)

    def _plan_raw_body(self, template: Template, values: Values) -> Body | None:
        content_type = self.template.content_type
        is_within_markup = media.is_markup(content_type) and not template.whole
        if (text := values.text(template, markup_text if is_within_markup else None)) is None:
            return None
        if template.whole and not media.is_text(content_type):
            return RawBody(content_type, decode_base64(template.whole, text))
        return RawBody(content_type, text.encode())

    def _plan_form(self, form: Any, values: Values) -> Body:
        if not isinstance(form, dict):
            raise CallRefused(
                f"The argument '{self._body.whole}' is sent as a form, so it must be an object."
            )
        fields = {
            name: FormField(
                _style(field.style or "form", field.explode)
                if field.style or field.explode is not None
                else None,
                name in self._files,
                values.text(self._filenames[name], header_text) if name in self._filenames else None,
                field.content_type,
            )
            for name, field in self._encoding.items()
            if name in form
        }
        own_names = self._body if isinstance(self._body, dict) else ()
        return encode_form(self.template.content_type, form, fields, own_names, values.count)

    def _account_for_dropped(self, values: Values) -> tuple[str, ...]:
        """An argument that was given must not vanish silently with an absent one beside it."""
        notes = []
        for name, absent in values.dropped.items():
            if name in values.sent or name == self._selector:
                continue
            reason = f"The argument '{name}' only takes effect together with {listing(absent)}"
            if self.template.method not in SAFE_METHODS:
                raise CallRefused(f"{reason}. Give them together, or leave '{name}' out.")
            notes.append(f"{reason}, so it was left out of this request.")
        return tuple(notes)


def _style(name: str, explode: bool | None) -> Style:
    return Style(name, name == "form" if explode is None else explode)


def _parse_strings(value: Any, is_form_root: bool) -> Any:
    """A form's field is text, so a number there keeps its spelling."""
    if isinstance(value, dict):
        return {
            name: item.text
            if is_form_root and isinstance(item, WrittenFloat)
            else _parse_strings(item, False)
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [_parse_strings(item, False) for item in value]
    return Template.parse(value) if isinstance(value, str) else value
