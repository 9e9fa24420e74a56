import os
import re
import signal

import pytest

from ravensport.runtime.metrics import MAX_NAMED, MAX_TOOL_SERIES, Metrics
from tests.support.gateway import eventually, one_tool, running_gateway
from tests.support.metrics import metric, scrape, total
from tests.support.oauth import StandIn
from tests.support.raw_http import call_bytes, dial, rest_of
from tests.support.upstream import running_upstream

GET = one_tool({"method": "GET", "path": "/{id}"}, {"id": "string"}, ["id"])
PLAIN = one_tool({"method": "GET", "path": "/one"})


@pytest.fixture
def own_gateway(tmp_path):
    """The shared one may have used up its labels."""
    with running_gateway(tmp_path) as running:
        yield running


@pytest.mark.parametrize("token", [None, "wrong"])
def test_metrics_need_the_admin_token(gateway, token):
    response = gateway.http.get("/metrics", headers={"Authorization": f"Bearer {token}"} if token else {})
    assert response.status_code == 401


def test_calls_are_counted_by_outcome_and_nothing_of_a_caller_s_is_a_label(own_gateway, upstream):
    gateway = own_gateway
    bridge = gateway.bridge(GET, upstream.url)
    before = metric(gateway, "gateway_seconds_count")
    for status in (200, 200, 404):
        upstream.answer(status=status)
        bridge.call({"id": "an-argument"})
    bridge.call()
    bridge.post("tools/call", {"name": "made-up"})
    text = scrape(gateway)
    for outcome, count in {"ok": 2, "upstream_error": 1, "refused": 1}.items():
        assert total(text, "calls_total", bridge=bridge.slug, tool="t", outcome=outcome) == count
    assert total(text, "upstream_seconds_count", bridge=bridge.slug) == 3
    assert total(text, "gateway_seconds_count") == before + 4
    assert not re.search("an-argument|made-up", text)


def test_token_renewals_are_counted(gateway, upstream):
    with running_upstream() as server:
        bridge = gateway.bridge(PLAIN, upstream.url, credentials=[StandIn(server).credential()])
        assert [bridge.call().is_error for _ in range(2)] == [False, False]
    assert metric(gateway, "token_renewals_total", route=bridge.route) == 1


def test_names_past_the_limits_share_a_label_and_no_call_is_lost():
    metrics, count = Metrics(), MAX_TOOL_SERIES + 50
    for number in range(count):
        metrics.count_call(f"b{number}", "t", "ok", 0.002, 0.001)
        metrics.count_renewal(f"r{number}", "ok")
    text = metrics.exposition().decode()
    limits = {
        "calls_total": MAX_TOOL_SERIES,
        "upstream_seconds_count": MAX_NAMED,
        "token_renewals_total": MAX_NAMED,
    }
    for name, limit in limits.items():
        values = re.findall(rf"^ravensport_{name}\S* (.+)", text, re.MULTILINE)
        assert (len(values), sum(map(float, values))) == (limit + 1, count)


def test_workers_add_up_and_the_dead_keep_their_counts_but_no_calls_in_flight(tmp_path, upstream):
    def workers(count):
        eventually(lambda: gateway.log.count("is ready") == count, 60)
        return [int(pid) for pid in re.findall(r"Worker (\d+) is ready", gateway.log)]

    def both_workers_have_called():
        assert b'"isError":false' in rest_of(dial(gateway, call_bytes(bridge)))
        return len(upstream.connections) == 2

    with running_gateway(tmp_path, "--workers", 2) as gateway:
        first = workers(2)
        bridge = gateway.bridge(PLAIN, upstream.url)
        eventually(both_workers_have_called)
        count = len(upstream.requests)
        assert {metric(gateway, "calls_total") for _ in range(6)} == {count}
        upstream.behave(lambda received, connection: None)
        with dial(gateway, call_bytes(bridge)):
            eventually(lambda: len(upstream.requests) > count)
            assert {metric(gateway, "calls_in_flight") for _ in range(6)} == {1}
            for pid in first:
                os.kill(pid, signal.SIGKILL)
            workers(4)
        upstream.answer()
        assert b'"isError":false' in rest_of(dial(gateway, call_bytes(bridge)))
        assert (metric(gateway, "calls_total"), metric(gateway, "calls_in_flight")) == (count + 1, 0)
