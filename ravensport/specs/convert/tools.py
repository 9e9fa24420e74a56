"""One operation as one tool's text, at a level of detail that can be lowered."""

import json
from typing import Any

from ravensport.model.exchange.danger import Danger
from ravensport.model.manifest.model import RESULT_FIELDS
from ravensport.model.manifest.rules.client_limits import MAX_TEXT_BYTES
from ravensport.specs.convert.answer_fields import AnswerFields
from ravensport.specs.convert.fitting import FittedInput
from ravensport.specs.convert.mapping import RequestMapping
from ravensport.specs.convert.schemas import DETAILS, SchemaWriter, TooDetailed, ToolDetail
from ravensport.specs.openapi.effects import acts_as, only_reads
from ravensport.specs.openapi.model import SpecOperation
from ravensport.specs.openapi.outputs import headers_to_show, success_schema
from ravensport.specs.openapi.spec import Spec
from ravensport.specs.sources.graphql_calls import with_marks

TOOL_INDENT = 4
_WIDTH = 120


class DraftTool:
    def __init__(self, spec: Spec, operation: SpecOperation, name: str, mapping: RequestMapping) -> None:
        self.operation = operation
        self.name = name
        self.mapping = mapping
        self._spec = spec
        self._selectable = _selectable_fields(spec, operation, mapping)
        self._headers = headers_to_show(spec, operation)
        self._level = -1
        self.trim()

    @property
    def can_trim(self) -> bool:
        return self._level < len(DETAILS) - 1

    def trim(self) -> None:
        """Write it again at the next lower level of detail."""
        while self.can_trim:
            self._level += 1
            try:
                self.value, writer = self._write(self._level)
            except TooDetailed:
                continue
            self.text = write_json(self.value, TOOL_INDENT)
            self.size = len(self.text.encode())
            self.is_trimmed = writer.is_trimmed
            self.guesses = [*self.mapping.guesses, *writer.notes]
            return
        raise TooDetailed

    def least_text(self) -> str:
        """What is left of it after all trimming."""
        return write_json(self._write(len(DETAILS) - 1)[0], TOOL_INDENT)

    def _write(self, level: int) -> tuple[dict[str, Any], SchemaWriter]:
        fitted = FittedInput(self._spec.shapes, self.mapping, level, selectable=bool(self._selectable))
        writer, detail, operation = fitted.writer, DETAILS[level], self.operation
        tool: dict[str, Any] = {"name": self.name, "description": self._description(writer, detail)}
        if only_reads(operation):
            tool["readOnly"] = True
        elif operation.method == "GET":
            tool["idempotent"] = False
            if Danger({}).of_template(acts_as(operation), operation.path):
                tool["destructive"] = True
        tool |= {"inputSchema": fitted.schema, "request": fitted.request}
        rules = {"selectable": self._selectable is not None, "headers": list(self._headers)}
        response = {name: rule for name, rule in rules.items() if rule}
        return with_marks(tool | ({"response": response} if response else {}), operation.graphql), writer

    def _description(self, writer: SchemaWriter, detail: ToolDetail) -> str:
        operation = self.operation
        summary, details = operation.summary, operation.description
        texts = [details] if details.lower().startswith(summary.lower().rstrip(".")) else [summary, details]
        written = "\n\n".join(filter(None, texts)) or operation.key
        prose = writer.prose(f"Deprecated. {written}" if operation.deprecated else written, detail.summary)
        fields = self._selectable.listing(detail.fields) if self._selectable else ""
        ending = "".join(
            f"\n\n{text}" for text in (self.mapping.advice, fields and f"Result fields: {fields}") if text
        )
        # A client would cut the ending, so the spec's prose gives way.
        room = MAX_TEXT_BYTES - len(f"…{ending}".encode())
        return (writer.prose(prose, len(prose.encode()[:room].decode(errors="ignore"))) + ending).strip()


def _selectable_fields(spec: Spec, operation: SpecOperation, mapping: RequestMapping) -> AnswerFields | None:
    is_read = operation.is_read if operation.graphql else operation.method == "GET"
    if not is_read or any(found.name == RESULT_FIELDS for found in mapping.arguments):
        return None
    fields = AnswerFields(spec.shapes, success_schema(operation))
    return fields if fields.is_worth_selecting else None


def write_json(value: Any, indent: int = 0, lead: int = 0) -> str:
    """What fits stays on one line, so that indentation doesn't eat the limit.

    `lead` is how much of the first line is taken, after its indentation.
    """
    flat = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict | list):
        return flat
    members = value.values() if isinstance(value, dict) else value
    if indent + lead + len(flat) <= _WIDTH or not any(isinstance(member, dict | list) for member in members):
        return flat
    if isinstance(value, dict):
        keys = [f"{json.dumps(key, ensure_ascii=False)}: " for key in value]
    else:
        keys = [""] * len(value)
    pad = " " * indent
    lines = [
        f"{pad}  {key}{write_json(member, indent + 2, len(key))}"
        for key, member in zip(keys, members, strict=True)
    ]
    return flat[0] + "\n" + ",\n".join(lines) + f"\n{pad}{flat[-1]}"
