"""Following the notes from the first part gives every item once, and no part passes its budget."""

import json
import re
from types import SimpleNamespace

import jmespath
from hypothesis import given, settings
from hypothesis import strategies as st

from ravensport.model.exchange.answer import Answer
from ravensport.model.exchange.redaction import Redactor
from ravensport.model.exchange.request import Plan, Request
from ravensport.model.results.kept import Question, read_kept
from ravensport.model.results.layout import body_and_notes
from ravensport.model.results.pipeline import Cut, shape
from ravensport.model.results.shaping import Shaping
from tests.support.reading_on import calls_in, parts_from

BUDGETS = st.integers(1000, 3000)
KEYS = st.sampled_from(["a", "next", "items", "a.b", "", '"', "é", "k" * 120]) | st.text(max_size=3)
LONG_TEXT = st.builds(
    lambda text, times: text * times, st.text('a\n"é😀\\ud8', max_size=6), st.integers(0, 900)
)
LEAVES = st.none() | st.booleans() | st.integers() | st.text(max_size=8) | LONG_TEXT
JSON = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(KEYS, inner, max_size=7)
        | st.builds(lambda item, n: [[i, item] for i in range(n)], st.text(max_size=30), st.integers(0, 300))
        | st.builds(lambda n: {f"k{i}": i for i in range(n)}, st.integers(0, 400))
    ),
    max_leaves=10,
)


def session(body, content_type, budget):
    """The first part, and the function that reads on."""
    answer = Answer(200, "OK", {"content-type": content_type}, body.encode(), Redactor())
    shaped = shape(Plan(Request("GET", "/"), "/"), answer, Shaping(max_chars=budget), body_and_notes)

    def seen(result):
        assert result.length <= budget
        return SimpleNamespace(text=result.content, notes="\n".join(result.notes))

    def read(arguments):
        return seen(read_kept("read_result", Question(**arguments), shaped.whole))

    return seen(shaped.first if isinstance(shaped, Cut) else shaped), read


def leaves(value, path=()):
    if isinstance(value, dict | list) and value:
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, step))
    else:
        yield path, value


def place(query, whole):
    """The path of what a query finds, by the path of the first leaf under it."""

    def marked(value, path):
        if isinstance(value, dict):
            return _Dict({key: marked(item, (*path, key)) for key, item in value.items()}, path)
        if isinstance(value, list):
            return _List([marked(item, (*path, index)) for index, item in enumerate(value)], path)
        return SimpleNamespace(path=path)

    return jmespath.search(query, marked(whole, ())).path if query else ()


class _Dict(dict):
    def __init__(self, members, path):
        super().__init__(members)
        self.path = path


class _List(list):
    def __init__(self, items, path):
        super().__init__(items)
        self.path = path


_Dict.__name__, _List.__name__ = "dict", "list"


def collected(first, read, whole, query=""):
    """Every leaf that the parts show, with its path in the whole."""
    base, parts = place(query, whole), parts_from(first, read)
    if re.match(r"Shown: \d+ of \d+ lines", first.notes):
        text = "".join(part.text for part in parts if not part.notes.startswith("Shown: 0 "))
        yield base, text if query else json.loads(text)
        return
    for part in parts:
        shown = re.match(
            r"Shown: (\d+) of \d+ items(?: in (.*?))?(?:, after the first (\d+))?\.(?:\n|$)", part.notes
        )
        within = place(" | ".join(filter(None, (query, shown[2]))), whole) if shown else None
        for path, leaf in leaves(json.loads(part.text), base):
            if shown and path[: len(within)] == within:
                if path == within:
                    continue
                if isinstance(step := path[len(within)], int):
                    path = (*within, step + int(shown[3] or 0), *path[len(within) + 1 :])
            yield path, leaf
        for arguments in calls_in(part.notes)[1]:
            yield from collected(read(arguments), read, whole, arguments["query"])


@settings(max_examples=250)
@given(JSON, BUDGETS, st.booleans())
def test_json(value, budget, is_ascii):
    first, read = session(json.dumps(value, ensure_ascii=is_ascii), "application/json", budget)
    assert sorted(collected(first, read, value), key=repr) == sorted(leaves(value), key=repr)


@given(st.lists(LONG_TEXT | st.text(max_size=40), min_size=1).map("\r\n".join), st.integers(1, 40), BUDGETS)
def test_text(text, times, budget):
    text = f"log\n{text * times}"[:60_000]
    parts = parts_from(*session(text, "text/plain", budget))
    assert "".join(part.text for part in parts) == text
    assert len(parts) <= 1 + 4 * len(text) / budget


@given(st.lists(st.text("ab\n", max_size=30), max_size=60), st.text("abAB", min_size=1, max_size=3))
def test_a_search_finds_each_matching_line_once(pieces, wanted):
    text = "x\n" * 600 + "".join(pieces) * 9
    first, read = session(text, "text/plain", 1000)
    found = parts_from(read({"result_id": calls_in(first.notes)[0]["result_id"], "search": wanted}), read)
    expected = [f"{n}: {line}" for n, line in enumerate(text.split("\n")) if wanted.lower() in line]
    if max(map(len, text.split("\n"))) <= 200:
        assert "\n".join(part.text for part in found) == ("\n".join(expected) or "Nothing matches.")
