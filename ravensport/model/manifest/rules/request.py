"""Rules for one request: its path, query, headers and body, and the placeholders in their text."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ravensport.model.exchange import media, slots
from ravensport.model.exchange.bodies import is_form
from ravensport.model.exchange.encoding import CONTROL_CHARACTER, HEADER_NAME
from ravensport.model.exchange.request import SAFE_METHODS
from ravensport.model.manifest.bodies import (
    field_schemas,
    file_fields,
    holds_values_as_text,
)
from ravensport.model.manifest.fields import needs_version_2
from ravensport.model.manifest.model import RequestTemplate, StyledValue
from ravensport.model.manifest.schemas import InputSchema
from ravensport.model.manifest.template import Template, walk
from ravensport.model.problems import Location, Report, did_you_mean, shorten

_NO_PLACEHOLDER = "A brace here is no placeholder, whose name has only letters, digits, _, - and dots."
_PATH_FAULTS = {
    r"\A[A-Za-z][\w+.-]*://|\A//": "must not name a host: the route does. Keep what follows its base URL",
    r"\A(?!/)": "must start with /",
    r"[?#]": "cannot hold ? or #. Put parameters in 'query'",
    r"%": "cannot hold % escapes. Write the character itself",
    r"[\s\\\x00-\x1f\x7f]": "cannot hold whitespace or \\",
    r"/\.\.?(/|;|\Z)": "cannot have a . or .. segment. Write it in full from the route's base URL",
}
_CONTENT_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+( *;[ -z|~]*)?", re.ASCII)
_OTHER_CHARSET = re.compile(r'charset="?+(?!utf-?8\b)', re.IGNORECASE)
_PROSE_TYPES = ("text/plain", "text/markdown", "text/x-markdown")
_HOLDS_NO_CREDENTIAL = "A manifest holds no credential: remove it, and store it on the route."


@dataclass(frozen=True)
class TextRules:
    version: int
    declared: Collection[str] | None
    """None where the declarations could not be read."""
    home: str
    """Where declarations belong."""
    report: Report

    def check(self, text: str, at: Location, *, is_path: bool = False) -> Template:
        template = Template.parse(text)
        if self.version < 2 and (template.has_stray_brace or template.has_doubled_brace):
            cure = needs_version_2("Doubling a brace, {{ or }}, to send it as text")
            self.report.error("bad-brace", at, f"{_NO_PLACEHOLDER} {cure}")
            return template
        if template.has_stray_brace:
            self.report.error(
                "bad-brace", at, f"{_NO_PLACEHOLDER} To send it as text, double it: {{{{ or }}}}."
            )
            return template
        for found in dict.fromkeys(template.placeholders):
            if found.keeps_slashes and not is_path:
                self.report.error(
                    "bad-brace", at, f"Only a path takes {{+name}}. Write {{{shorten(found.name)}}}."
                )
            elif found.keeps_slashes and self.version < 2:
                self.report.error("needs-version-2", at, needs_version_2(f"{{+{shorten(found.name)}}}"))
            if self.declared is not None and found.name not in self.declared:
                hint = did_you_mean(found.name, self.declared) or f" Declare it in {self.home}."
                message = f"{{{shorten(found.name)}}} is no declared argument.{hint}"
                self.report.error("undeclared-placeholder", at, message)
        return template


class RequestRules:
    def __init__(
        self, request: RequestTemplate, at: Location, version: int, schema: InputSchema | None, report: Report
    ) -> None:
        self._request = request
        self._at = at
        self._schema = schema
        self._report = report
        self._text = TextRules(
            version, schema.properties if schema else None, "inputSchema.properties", report
        )
        self.used: set[str] = set()
        """The arguments that its placeholders name."""

    def check(self, unread: Collection[Location]) -> None:
        self._check_path()
        self._check_query()
        self._check_headers()
        self._check_cookies()
        self._check_defaults()
        self._check_body_values()
        if not any((*self._at, field) in unread for field in ("method", "bodyMode", "body", "contentType")):
            self._check_body_mode()
            self._check_encoding()
            self._check_optional_body()

    def _error(self, code: str, where: Location, message: str) -> None:
        self._report.error(code, (*self._at, *where), message)

    def _template(self, text: str, where: Location, *, takes_any_value: bool = False) -> Template:
        template = self._text.check(text, (*self._at, *where), is_path=where == ("path",))
        names = dict.fromkeys(found.name for found in template.placeholders)
        self.used.update(names)
        if self._schema and not (takes_any_value and template.whole):
            styled = self._request.path_styles if where == ("path",) else ()
            for name in (name for name in names if name not in styled):
                if self._schema.types(self._schema.properties.get(name)) <= {"array", "object", "null"}:
                    message = f"'{name}' is a list or an object, so every call that gives it is refused."
                    takes_style = template.whole and where[0] in ("query", "headers", "cookies")
                    cure = (
                        f'In version 2, write {{"value": "{{{name}}}"}}.'
                        if takes_style
                        else "Make it a string."
                    )
                    if where == ("path",):
                        cure = f'In version 2, add "pathStyles": {{"{name}": {{}}}}.'
                    self._report.warn("structured-argument", (*self._at, *where), f"{message} {cure}")
        return template

    def _parameter(self, value: str | StyledValue, where: Location) -> Template:
        if isinstance(value, str):
            return self._template(value, where)
        if value.style and (value.style == "simple") != (where[0] == "headers"):
            self._error(
                "bad-value", (*where, "style"), "A header's style is simple, and a query's is any other."
            )
        if value.allow_reserved and where[0] != "query":
            self._error("bad-value", (*where, "allowReserved"), "'allowReserved' is for a query. Remove it.")
        template = self._template(value.value, (*where, "value"), takes_any_value=True)
        if value.value and not (template.whole or template.has_stray_brace):
            message = (
                "A style applies to exactly one placeholder, such as {tags}. Write other text as a string."
            )
            self._error("bad-value", (*where, "value"), message)
        return template

    def _check_path(self) -> None:
        path = self._request.path
        if fault := next(
            (fault for pattern, fault in _PATH_FAULTS.items() if re.search(pattern, path)), None
        ):
            self._error("bad-path", ("path",), f"A path {fault}.")
        placeholders = dict.fromkeys(self._template(path, ("path",)).placeholders)
        plain = [found.name for found in placeholders if not found.keeps_slashes]
        for name in (name for name in self._request.path_styles if name not in plain):
            message = f"The path has no {{{shorten(name)}}}.{did_you_mean(name, plain)}"
            self._error("bad-name", ("pathStyles", name), message)
        for found in (found for found in placeholders if found.name not in self._request.defaults):
            schema = self._schema
            if schema and found.name in schema.properties and found.name not in schema.required:
                message = (
                    f"A call without '{found.name}' is refused, as the path needs it. List it in 'required'."
                )
                self._report.warn("optional-path-argument", (*self._at, "path"), message)

    def _check_query(self) -> None:
        for name, value in self._request.query.items():
            where = ("query", name)
            if not name or "{" in name or "}" in name:
                self._error("bad-name", where, "A parameter's name must be plain text, and not empty.")
            self._check_slot(name, self._parameter(value, where), where)

    def _check_headers(self) -> None:
        seen = set()
        for name, value in self._request.headers.items():
            where = ("headers", name)
            template = self._parameter(value, where)
            if not HEADER_NAME.fullmatch(name):
                self._error("bad-name", where, "This is no valid header name. Use letters, digits and -.")
            elif slots.is_transport_header(name) and not self._types_an_absent_body(name):
                cure = "Use the request's 'contentType'." if name.lower() == "content-type" else "Remove it."
                self._error("forbidden-header", where, f"The gateway sets '{name}' itself. {cure}")
            elif name.lower() in seen:
                self._error("duplicate-key", where, f"The header '{name}' is given twice. Keep one.")
            elif CONTROL_CHARACTER.search(template.literal_text):
                self._error(
                    "bad-value", where, "A header cannot hold a line break or another control character."
                )
            elif not template.placeholders and slots.holds_a_credential(name, template.literal_text):
                self._refuse_credential(name, where)
            else:
                self._check_slot(name, template, where)
            seen.add(name.lower())

    def _types_an_absent_body(self, header: str) -> bool:
        """Some APIs want a Content-Type even where there is no body to give one."""
        request = self._request
        is_whole = isinstance(request.body, str) and Template.parse(request.body).whole
        may_lack_body = request.body_mode == "none" or request.optional_body or is_whole
        return header.lower() == "content-type" and self._text.version >= 2 and bool(may_lack_body)

    def _check_cookies(self) -> None:
        for name, value in self._request.cookies.items():
            where = ("cookies", name)
            template = self._parameter(value, where)
            if not HEADER_NAME.fullmatch(name):
                self._error("bad-name", where, "This is no valid cookie name. Use letters, digits, _ and -.")
            elif slots.names_a_session(name) or slots.holds_a_credential(name, template.literal_text):
                self._refuse_credential(name, where)

    def _check_defaults(self) -> None:
        for name, value in self._request.defaults.items():
            self._check_declared(name, ("defaults", name))
            if (
                isinstance(value, str)
                and value
                and (slots.names_a_credential(name) or slots.may_name_a_credential(name))
            ):
                self._refuse_credential(name, ("defaults", name))

    def _check_optional_body(self) -> None:
        if optional := self._request.optional_body:
            if self._request.body_mode == "none":
                self._error(
                    "body-mode", ("optionalBody",), "There is no body. Add a 'bodyMode', or remove this."
                )
            for index, name in enumerate(optional.required):
                self._check_declared(name, ("optionalBody", "required", index))

    def _check_declared(self, name: str, where: Location) -> None:
        if self._schema and name not in self._schema.properties:
            hint = did_you_mean(name, self._schema.properties)
            self._error("bad-name", where, f"'{shorten(name)}' is no declared argument.{hint}")

    def _refuse_credential(self, name: str, where: Location) -> None:
        self._error("credential", where, f"'{shorten(name)}' carries a credential. {_HOLDS_NO_CREDENTIAL}")

    def _check_slot(self, name: str, value: Template, where: Location) -> None:
        is_fixed = bool(value.literal_text) and not value.placeholders
        if slots.names_a_credential(name) or (is_fixed and slots.may_name_a_credential(name)):
            self._refuse_credential(name, where)

    def _check_body_values(self) -> None:
        content_type = self._request.content_type
        is_structured = media.is_json(content_type) or is_form(content_type)
        for at, value in walk(self._request.body):
            name = str(at[-1]) if at else ""
            if "{" in name or "}" in name:
                self._error(
                    "bad-brace", ("body", *at), "A property's name cannot hold a placeholder or a brace."
                )
            if not isinstance(value, str):
                continue
            template = self._template(value, ("body", *at), takes_any_value=bool(at) or is_structured)
            # In a body, such a name with a placeholder is data: a new user's password, a webhook's secret.
            is_secret = slots.names_a_credential(name) or name.lower() == "password"
            if is_secret and value and not template.placeholders:
                self._error(
                    "credential", ("body", *at), f"'{name}' holds a credential. {_HOLDS_NO_CREDENTIAL}"
                )

    def _check_body_mode(self) -> None:
        request = self._request
        bodiless = SAFE_METHODS if self._text.version < 2 else {"HEAD"}
        if not _CONTENT_TYPE.fullmatch(request.content_type):
            self._error("bad-value", ("contentType",), "Write a media type, such as application/json.")
        elif _OTHER_CHARSET.search(request.content_type):
            self._error("bad-value", ("contentType",), "A body is sent as UTF-8. Name that charset, or none.")
        elif request.method in bodiless and (request.body_mode != "none" or request.body is not None):
            message = f"A {request.method} has no body. Use 'query', or another method."
            if request.method == "GET":
                message += ' If the API does read one, set "version": 2.'
            self._error("body-not-allowed", ("body" if request.body_mode == "none" else "bodyMode",), message)
        elif request.body is not None and request.body_mode != "template":
            self._error(
                "body-mode", ("body",), """A 'body' is sent only with "bodyMode": "template". Add that."""
            )
        elif request.body is None and request.body_mode == "template":
            self._error("body-mode", ("bodyMode",), "The mode 'template' needs a 'body'. Add one.")
        elif request.body_mode != "none":
            self._check_body_fits_type()

    def _check_body_fits_type(self) -> None:
        content_type = self._request.content_type
        body = {} if self._request.body_mode == "arguments" else self._request.body
        text = Template.parse(body) if isinstance(body, str) else None
        if text and text.whole:
            if self._text.version < 2:
                self._error("needs-version-2", ("body",), needs_version_2("One argument as the whole body"))
        elif is_form(content_type) and not isinstance(body, dict):
            self._error(
                "body-type", ("body",), "A form's body must be an object, with a property for each field."
            )
        elif media.is_markup(content_type) and not text:
            self._error("body-type", ("contentType",), "An XML body must be written as a string in 'body'.")
        elif media.is_markup(content_type) and text and not holds_values_as_text(text):
            message = (
                "A placeholder in XML belongs in an element's text or a quoted attribute,"
                " where it is escaped. Move it out of the tag, comment or CDATA section."
            )
            self._error("body-type", ("body",), message)
        elif text and text.placeholders and not _can_escape_values_in(content_type):
            message = (
                "A value could change the structure of a body of this type."
                " Use JSON, XML, a form or text/plain."
            )
            self._error("body-type", ("body",), message)

    def _check_encoding(self) -> None:
        request = self._request
        if request.encoding and (request.body_mode == "none" or not is_form(request.content_type)):
            message = (
                f"'encoding' is for a form's fields. Set 'contentType' to {media.FORM} or {media.MULTIPART}."
            )
            self._error("body-type", ("encoding",), message)
            return
        if self._text.version < 2 and self._schema and (files := file_fields(request, self._schema)):
            feature = f"A file in base64, as '{shorten(min(files))}' is,"
            self._error("needs-version-2", ("contentType",), needs_version_2(feature))
        fields = field_schemas(request, self._schema) if self._schema else None
        for name, encoding in request.encoding.items():
            where = ("encoding", name)
            if fields and name not in fields:
                self._error(
                    "bad-name", where, f"The body has no field '{shorten(name)}'.{did_you_mean(name, fields)}"
                )
            is_url_encoded = media.essence(request.content_type) == media.FORM
            if is_url_encoded and (
                encoding.filename or not media.is_json(encoding.content_type or media.JSON)
            ):
                self._error(
                    "body-type",
                    where,
                    f"Only {media.MULTIPART} has a 'filename', and a 'contentType' other than JSON.",
                )
            if encoding.content_type and not _CONTENT_TYPE.fullmatch(encoding.content_type):
                self._error("bad-value", (*where, "contentType"), "Write a media type, such as image/png.")
            if encoding.filename:
                self._template(encoding.filename, (*where, "filename"))


def _can_escape_values_in(content_type: str) -> bool:
    return (
        media.is_json(content_type)
        or media.is_markup(content_type)
        or media.essence(content_type) in _PROSE_TYPES
    )


def filled_slots(request: RequestTemplate, body_arguments: Iterable[str]) -> dict[slots.Slot, Location]:
    """The slots that a request writes to, and where it says so."""
    body = request.body if isinstance(request.body, dict) else {}
    return {
        **{slots.Slot("query", name.lower()): ("query", name) for name in request.query},
        **{slots.Slot("header", name.lower()): ("headers", name) for name in request.headers},
        **{slots.Slot("cookie", name.lower()): ("cookies", name) for name in request.cookies},
        **{slots.Slot("body", name.lower()): ("body", name) for name in body},
        **{slots.Slot("body", name.lower()): ("bodyMode",) for name in body_arguments},
    }
