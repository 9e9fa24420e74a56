"""The manifests that the docs show are sound."""

import re
from textwrap import dedent

from tests.model.manifest.building import problems_of
from tests.support.requirements import REPOSITORY

BLOCK = re.compile(r"^ *```jsonc?\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
MANIFEST = re.compile(r'(\s*//[^\n]*)*\s*\{.*("tools":\s*\[\s*\{|"explorer":\s*\{)', re.DOTALL)


def test_every_complete_manifest_passes_without_a_warning():
    found = [
        (page.name, dedent(block))
        for page in (REPOSITORY / "README.md", *(REPOSITORY / "docs").rglob("*.md"))
        for block in BLOCK.findall(page.read_text(encoding="utf-8"))
        if MANIFEST.match(block)
    ]
    assert {"README.md", "manifests.md"} <= {page for page, _ in found}
    assert [(page, problem) for page, text in found for problem in problems_of(text)] == []
