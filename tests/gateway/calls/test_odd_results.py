"""Answers of unusual shapes, and large ones when the gateway is short of something."""

import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice
from pathlib import Path

import pytest

from ravensport.gateway.calls.results import MAX_LARGE_A_CALLER, MAX_WAITING_A_CALLER
from tests.support.gateway import eventually, one_tool, running_gateway
from tests.support.reading_on import calls_in, parts_from, result_id
from tests.support.upstream import http_answer

BUDGET = 2000
ROWS = [{"id": n, "text": "x" * 100} for n in range(50)]
LARGE = json.dumps(ROWS * 200)


def bridge_with(gateway, upstream, **response):
    manifest = one_tool({}, version=2, response={"maxChars": BUDGET, "selectable": True} | response)
    return gateway.bridge(manifest, upstream.url)


@pytest.fixture
def bridge(gateway, upstream):
    return bridge_with(gateway, upstream)


def test_a_repeated_key_does_not_pass_the_budget(bridge, upstream):
    upstream.answer(f'{{"a":{json.dumps(ROWS)},"a":[1]}}')
    assert bridge.call().text == '{"a":[1]}'


@pytest.mark.parametrize("arguments", [{}, {"result_fields": ["id"]}])
def test_what_nests_too_deeply_comes_as_it_is(bridge, upstream, arguments):
    upstream.answer(body := "[" * 600 + r'"\ud83d"' + "]" * 600)
    assert bridge.call(arguments).text == body


def test_a_long_string_is_named_at_once_and_holds_back_no_member(bridge, upstream):
    upstream.answer(json.dumps({"id": 1, "log": "line\n" * 1000, "state": "failed"}))
    first = bridge.call()
    onward, [apart] = calls_in(first.notes)
    assert (json.loads(first.text), onward) == ({"id": 1, "state": "failed"}, None)
    assert bridge.call(apart | {"offset": -1}, "read_result").text == "line\n"


@pytest.mark.parametrize(
    "paging",
    [
        {"links": [{"rel": "next", "href": "/beyond"}]},
        {"link": [{"relation": "next", "url": "/beyond"}]},
        {"last_id": "beyond"},
        {"LastEvaluatedKey": {"id": "beyond"}},
    ],
)
def test_a_way_to_the_next_page_comes_last(bridge, upstream, paging):
    upstream.answer(json.dumps(paging | {"items": ROWS}))
    parts = parts_from(bridge.call(), lambda arguments: bridge.call(arguments, "read_result"))
    assert [part for part in parts if "beyond" in part.text] == parts[-1:]


def test_a_cursor_beside_items_that_were_dropped_is_warned_of(gateway, upstream):
    upstream.answer(json.dumps({"items": ROWS, "next_cursor": "beyond"}))
    assert "would skip" in bridge_with(gateway, upstream, maxItems=2).call().notes


def test_many_long_paths_over_many_items_are_followed(bridge, upstream):
    upstream.answer(json.dumps([{"id": 1, "b": 2}] * 20_000))
    result = bridge.call({"result_fields": ["id", *(f"{n}{'.a' * 240}" for n in range(199))]})
    assert "of 20000 items" in result.notes


def test_a_path_within_one_that_is_kept_takes_nothing_from_it(bridge, upstream):
    upstream.answer(json.dumps({"rows": ROWS[:2], "other": 1}))
    assert json.loads(bridge.call({"result_fields": ["rows", "rows.id"]}).text) == {"rows": ROWS[:2]}


@pytest.mark.parametrize("query", ["&id", "[&id]", "not_null(&id)"])
def test_an_expression_is_no_value(bridge, upstream, query):
    upstream.answer(json.dumps(ROWS))
    kept = {"result_id": result_id(bridge.call())}
    assert "only with map()" in bridge.call(kept | {"query": query}, "read_result").text
    assert bridge.call(kept | {"query": "max_by(@, &id).id"}, "read_result").text == "49"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_process_that_died_while_idle_costs_no_call(tmp_path, upstream):
    with running_gateway(tmp_path, popen=subprocess.Popen) as gateway:
        bridge = gateway.bridge(one_tool({}, version=2, response={"maxChars": 2000}), upstream.url)
        upstream.answer(LARGE)
        assert not bridge.call().is_error
        tasks = Path(f"/proc/{gateway.process.pid}/task").iterdir()
        children = [Path("/proc", pid) for task in tasks for pid in (task / "children").read_text().split()]
        (helper,) = (child for child in children if b"spawn_main" in (child / "cmdline").read_bytes())
        os.kill(int(helper.name), signal.SIGKILL)
        eventually(lambda: "zombie" in (helper / "status").read_text())
        assert "of 10000 items" in bridge.call().notes


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux bounds a process's memory")
def test_an_answer_that_needs_too_much_memory_is_refused_and_the_next_is_not(bridge, upstream):
    upstream.answer("[" + "[[[[[[[[]]]]]]]]," * 900_000 + "0]")
    assert "out of memory" in bridge.call({"result_fields": ["id"]}).text
    upstream.answer(LARGE)
    assert not bridge.call().is_error


def test_only_so_many_large_answers_wait_and_the_rest_are_refused_at_once(bridge, upstream):
    answer, may_end = http_answer("x" * 1_200_000, headers={"Content-Type": "text/plain"}), threading.Event()

    def all_but_the_end(received, connection):
        connection.sendall(answer[:-1])
        may_end.wait(60)
        connection.sendall(answer[-1:])

    upstream.behave(all_but_the_end)
    taken = MAX_LARGE_A_CALLER + MAX_WAITING_A_CALLER
    with ThreadPoolExecutor(taken + 3) as pool:
        ended = as_completed([pool.submit(bridge.call) for _ in range(taken + 3)])
        refusals = [call.result().text for call in islice(ended, 3)]
        may_end.set()
        assert [call.result().is_error for call in ended] == [False] * taken
    assert all("try again soon" in text for text in refusals)
