"""Rules for any text that can hold placeholders."""

from collections.abc import Collection
from dataclasses import dataclass

from ravensport.model.manifest.fields import needs_version_2
from ravensport.model.manifest.template import Template
from ravensport.model.problems import Location, Report, did_you_mean, shorten

_NO_PLACEHOLDER = "A brace here is no placeholder, whose name has only letters, digits, _, - and dots."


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
