import pytest

from ravensport.model.documents import toml
from ravensport.model.documents.text import decode
from ravensport.model.problems import Refused


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_unicode_is_read_however_it_was_saved(encoding):
    assert decode('// é\r\n{"a": "😀"}'.encode(encoding)) == '// é\r\n{"a": "😀"}'


def test_a_legacy_code_page_is_refused_at_its_line():
    with pytest.raises(Refused, match="Save the file as UTF-8") as refusal:
        decode('{\n"a": "é"}'.encode("cp1252"))
    assert refusal.value.problems[0].line == 2


def test_toml_locations_have_lines():
    _, outline = toml.parse_with_outline('[a."b"]\nc = 1\n[[a.b.d]]\ne = 1\n[[a.b.d]]\ne = {f = 2}\n')
    locations = [("a", "b", "c"), ("a", "b", "d", 0, "e"), ("a", "b", "d", 1, "e", "f")]
    assert [outline.line_of(at) for at in locations] == [2, 4, 6]


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ('a = 1\nb = "C:\\Users"\n', 2, "single quotes"),
        ("a = 1\nb = [1,\n", 2, "not valid TOML"),
        pytest.param("a = " + "9" * 5000, None, "digits", id="digits"),
        pytest.param("a = " + "[" * 5000, None, "deeply", id="deep"),
    ],
)
def test_toml_refusals(text, line, says):
    with pytest.raises(Refused, match=says) as refusal:
        toml.parse_with_outline(text)
    assert refusal.value.problems[0].line == line
