"""Values in an XML or HTML body."""

import html
import re

from ravensport.model.manifest.template import Template

ILLEGAL_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

_VALUE = "\0"
_MARKUP = re.compile(
    r"<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|<\?.*?(?:\?>|\Z)|<![^>]*+|&[\w#]*+\0"
    r"""|(?P<tag><(?:[^>"']++|"[^"]*+"?|'[^']*+'?)*+)""",
    re.DOTALL,
)
_QUOTED = re.compile("\"[^\"]*+\"|'[^']*+'")


def escape(text: str) -> str:
    # A parser would turn these into spaces in an attribute, and drop a CR anywhere.
    return html.escape(text).replace("\r", "&#13;").replace("\n", "&#10;").replace("\t", "&#9;")


def holds_values_as_text(template: Template) -> bool:
    """Whether each placeholder is in an element's text or a quoted attribute, where escaping works."""
    return not any(
        _VALUE in (_QUOTED.sub("", found[0]) if found["tag"] else found[0])
        for found in _MARKUP.finditer(template.fill(lambda found: _VALUE))
    )
