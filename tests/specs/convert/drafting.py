"""Converts a spec, and holds every draft to what all drafts promise."""

from dataclasses import dataclass

from ravensport.model.documents import jsonc
from ravensport.model.manifest.reader import validate
from ravensport.specs.convert.draft import Selection, convert
from tests.specs.convert.portable import breaches
from tests.specs.openapi.building import read


@dataclass
class Drafted:
    text: str
    manifest: dict

    @property
    def comment(self):
        return self.text.partition("\n{\n")[0]

    @property
    def tools(self):
        return {tool["name"]: tool for tool in self.manifest["tools"]}

    @property
    def schema(self):
        return self.tools["t"]["inputSchema"]


def draft(spec, **selection):
    text = convert(read(spec), Selection(**selection)).text
    validate(text)
    manifest = jsonc.parse(text)
    assert [breach for tool in manifest["tools"] for breach in breaches(tool)] == []
    return Drafted(text, manifest)
