"""A result over its budget, and `read_result`."""

import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from tests.support.gateway import one_tool, running_gateway
from tests.support.postgresql import replica_settings
from tests.support.reading_on import calls_in, parts_from, result_id

SECRET = "s3cret-value-0123456789"
ISSUES = [{"id": n, "title": f"Issue {n}", "open": n % 2 == 0, "body": "x" * 200} for n in range(30)]
NEXT = '<https://api.example/issues?page=2>; rel="next"'
TEXT = {"Content-Type": "text/plain"}


def manifest(budget=2000, **tool):
    return one_tool({}, version=2, **tool) | {"response": {"maxChars": budget}}


@pytest.fixture
def bridge(gateway, upstream):
    return gateway.bridge(manifest(), upstream.url, credentials=[{"kind": "bearer", "secret": SECRET}])


def reader(bridge):
    return lambda arguments: bridge.call(arguments, "read_result")


def keep(bridge, upstream, body, headers=None):
    """A function that reads the kept result."""
    upstream.answer(body if isinstance(body, str) else json.dumps(body), headers=headers)
    kept = result_id(bridge.call())
    return lambda **arguments: reader(bridge)({"result_id": kept, **arguments})


def names(bridge):
    return [tool["name"] for tool in bridge.rpc("tools/list")["tools"]]


def test_the_way_to_the_next_page_comes_with_the_last_item(bridge, upstream):
    body = {"next": "cursor-2", "total": 90, "items": ISSUES}
    upstream.answer(json.dumps(body, indent=2), headers={"Link": NEXT, "X-Total-Count": 90})
    *earlier, last = parts = parts_from(bridge.call(), reader(bridge))
    assert [issue for part in parts for issue in json.loads(part.text)["items"]] == ISSUES
    assert all(1500 < len(part.text) + len(part.notes) <= 2000 for part in earlier)
    assert not any("page=2" in part.notes or "cursor-2" in part.text + part.notes for part in earlier)
    assert (json.loads(last.text)["next"], f"Link: {NEXT}" in last.notes) == ("cursor-2", True)
    assert json.loads(parts[0].text)["total"] == 90
    assert "Outline: {next, total, items[30 of {id, title, open, body}]}" in parts[0].notes
    assert len(upstream.requests) == 1


def test_a_cut_alters_no_item(bridge, upstream):
    def answer(count):
        series = (f'{{"metric":{{"n":"{n}"}},"value":[1798772221.2420,"1"]}}' for n in range(count))
        return f'{{"data":{{"result":[{",".join(series)}]}}}}'

    upstream.answer(answer(99))
    first = bridge.call()
    shown = len(json.loads(first.text)["data"]["result"])
    assert first.text == answer(shown)
    assert calls_in(first.notes)[0]["offset"] == shown


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"query": "rows[?open && id > `25`].id"}, "[26,28]"),
        ({"query": "rows[*].id", "offset": -2}, "[28,29]"),
        (
            {"query": "[price, big, abs(price), to_string(price), price == `1.1`]"},
            '[1.10,1e400,1.1,"1.10",true]',
        ),
        ({"query": "nothing"}, "null"),
        ({"query": "half"}, r'"\ud83d"'),
        ({"query": "rows[*].title", "search": "ISSUE 29"}, '29: "Issue 29"'),
        ({"search": "1e400"}, "big: 1e400"),
        ({"search": "absent"}, "Nothing matches."),
        ({"offset": "-1"}, json.dumps({"rows": ISSUES[-1:]}, separators=(",", ":"))),
    ],
)
def test_reading(bridge, upstream, arguments, text):
    read = keep(
        bridge, upstream, r'{"price":1.10,"big":1e400,"half":"\ud83d","rows":' + json.dumps(ISSUES) + "}"
    )
    assert read(**arguments).text == text


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"query": "[0"}, "not valid JMESPath"),
        ({"query": "(" * 900 + "@" + ")" * 900}, "not valid JMESPath"),
        ({"query": "lenght(@)"}, "'length'"),
        ({"query": "sum(@)"}, "sum() takes array-number"),
        ({"query": "[?title > `1`]"}, "does not fit"),
        ({"query": "[::0]"}, "does not fit"),
        ({"query": "|".join(["[@,@]"] * 60)}, "Select less"),
        ({"query": "|".join(["{a:@,b:@}"] * 60)}, "Select less"),
        ({"query": "to_string(" * 40 + "@" + ")" * 40}, "Select less"),
        ({"query": "join(to_string(@), [].[id,id,id,id,id,id,id,id,id][].to_string(@))"}, "Select less"),
        ({"offset": 30}, "last offset is 29"),
        ({"result_id": "0" * 12}, "Repeat the call"),
        ({"result_id": "\x00é"}, "Repeat the call"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_reading_is_refused(bridge, upstream, arguments, says):
    result = keep(bridge, upstream, ISSUES)(**arguments)
    assert result.is_error
    assert says in result.text


def test_a_slow_query_is_refused(bridge, upstream):
    read = keep(bridge, upstream, [0] * 300_000)
    assert "limit of 2 s" in read(query="|".join(["[?@==@]"] * 200)).text


def test_the_end_of_a_large_log_is_one_call_away(bridge, upstream):
    log = "".join(f"step {n} of the build\n" for n in range(80_000)) + f"failed with {SECRET}"
    read = keep(bridge, upstream, log, TEXT)
    assert read(offset=-1).text == "failed with [redacted]"
    assert read(search="STEP 7999 ").text == "7999: step 7999 of the build"
    assert read(offset=7999).text.startswith("step 7999 of")
    assert read(search=SECRET[:10]).text == "Nothing matches."
    assert "not JSON" in read(query="@").text


def test_past_16_mb_every_part_says_that_the_end_is_missing(bridge, upstream):
    read = keep(bridge, upstream, ("x" * 99 + "\n") * 180_000, TEXT | {"Link": NEXT})
    notes = read(offset=-1).notes
    assert "first 16 MB" in notes
    assert "page=2" not in notes


def test_a_long_error_is_kept_too(bridge, upstream):
    upstream.answer(json.dumps(ISSUES), 422)
    result = bridge.call()
    assert result.is_error
    assert len(result.text + result.notes) <= 2000
    assert reader(bridge)({"result_id": result_id(result), "query": "[-1].id"}).text == "29"


def test_a_file_that_is_json_keeps_its_lines(bridge, upstream):
    upstream.answer(file := json.dumps(ISSUES, indent=2), headers=TEXT)
    first = bridge.call()
    assert "".join(part.text for part in parts_from(first, reader(bridge))) == file
    assert reader(bridge)({"result_id": result_id(first), "query": "length(@)"}).text == "30"


def test_every_key_that_gets_a_cut_result_reads_its_own_and_no_other(gateway, upstream):
    bridge = gateway.bridge(manifest(readOnly=True), upstream.url)
    gateway.admin.patch(f"/bridges/{bridge.slug}", json={"approval": "write"}).raise_for_status()
    scoped = replace(
        bridge, key=gateway.new_key(bridge.slug, tools=["t"], read_only=True, rate_limit="1/day")
    )
    upstream.answer(json.dumps(ISSUES))
    question = {"result_id": result_id(scoped.call()), "query": "length(@)"}
    assert names(scoped) == ["t", "read_result"]
    assert reader(scoped)(question).text == "30"
    assert "Repeat the call" in reader(bridge)(question).text


def test_the_reader_is_listed_only_where_a_budget_applies(gateway, upstream):
    assert names(gateway.bridge(one_tool({}, version=2, response={"maxItems": 1}), upstream.url)) == ["t"]
    bridge = gateway.bridge(manifest(name="Read_Result"), upstream.url)
    assert names(bridge) == ["Read_Result", "read_result_2"]
    upstream.answer(json.dumps(ISSUES))
    notes = bridge.call(tool="Read_Result").notes
    assert "Go on with read_result_2 " in notes
    assert not bridge.call(calls_in(notes)[0], "read_result_2").is_error


def test_it_is_encrypted_and_lasts_15_minutes_from_its_last_use(gateway, bridge, upstream):
    read = keep(bridge, upstream, ISSUES)
    with closing(
        sqlite3.connect(gateway.data_dir / "ravensport.db", timeout=30, isolation_level=None)
    ) as database:

        def ours(statement, *values):
            return database.execute(
                f"{statement} where owner like ?", (*values, f"{bridge.slug}:%")
            ).fetchone()

        assert b"Issue" not in ours("select sealed from kept_contents natural join kept_results")[0]
        ours("update kept_results set expires_at = ?", time.time() + 60)
        assert not read().is_error
        assert ours("select expires_at from kept_results")[0] > time.time() + 14 * 60
        ours("update kept_results set expires_at = ?", time.time() - 1)
    assert "Repeat the call" in read().text


def test_a_key_makes_room_among_its_own_and_more_large_answers_than_places_all_arrive(bridge, upstream):
    other = keep(replace(bridge, key=bridge.gateway.new_key(bridge.slug)), upstream, ISSUES)
    oldest = keep(bridge, upstream, ISSUES)
    upstream.answer(("x" * 999 + "\n") * 14_000, headers=TEXT)
    with ThreadPoolExecutor(5) as pool:
        results = list(pool.map(lambda _: bridge.call(), range(5)))
    assert all("of 14000 lines" in result.notes for result in results)
    assert (oldest().is_error, other().is_error) == (True, False)


def test_replicas_share_them_and_the_first_part_outlives_the_database(postgresql, tmp_path, upstream):
    env = replica_settings(postgresql.new_database())
    with running_gateway(tmp_path / "a", env=env) as one, running_gateway(tmp_path / "b", env=env) as two:
        bridge = one.bridge(manifest(), upstream.url)
        upstream.answer(json.dumps(ISSUES), headers={"Link": NEXT})
        parts = parts_from(bridge.call(), reader(replace(bridge, gateway=two)))
        assert [issue for part in parts for issue in json.loads(part.text)] == ISSUES
        with postgresql.stopped():
            first = bridge.call()
            assert "cannot reach its database" in reader(bridge)(calls_in(parts[0].notes)[0]).text
    assert json.loads(first.text)[:5] == ISSUES[:5]
    assert "could not be kept" in first.notes
    assert "result_id" not in first.notes
    assert "page=2" not in first.notes
