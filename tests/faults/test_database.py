import asyncio
import resource
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from ravensport.store.postgresql import WRITE_LOCK
from tests.support.access import notes_bridge, without_table
from tests.support.gateway import assert_no_traceback, eventually, one_tool, running_gateway
from tests.support.mcp_client import ERAS
from tests.support.metrics import metric
from tests.support.postgresql import PASSWORD, replica_settings
from tests.support.raw_http import call_bytes, dial

ONE, TWO = (one_tool({"method": "GET", "path": path}) for path in ("/one", "/two"))


@pytest.fixture(scope="module")
def env(postgresql):
    return replica_settings(postgresql.new_database()) | {"RAVENSPORT_DATABASE_TIMEOUT_S": 2}


@pytest.fixture(scope="module")
def replica(env, tmp_path_factory):
    with running_gateway(tmp_path_factory.mktemp("replica"), env=env) as gateway:
        yield gateway
        assert_no_traceback(gateway.log)
        assert PASSWORD not in gateway.log


@pytest.fixture(scope="module")
def on_sqlite(tmp_path_factory):
    with running_gateway(
        tmp_path_factory.mktemp("sqlite"), env={"RAVENSPORT_DATABASE_TIMEOUT_S": 2}
    ) as gateway:
        yield gateway
        assert_no_traceback(gateway.log)


def readiness(gateway):
    return gateway.http.get("/readyz").raise_for_status().json()["status"]


def check_outage(gateway, upstream, outage, status):
    bridge = gateway.bridge(ONE, upstream.url)
    limited = replace(bridge, key=gateway.new_key(bridge.slug, rate_limit="100/hour"))
    with outage, ThreadPoolExecutor(40) as pool:
        # If these queued, each for a timeout of its own, the client would give up on the last.
        for refusal in pool.map(lambda _: gateway.put_manifest(bridge.slug, TWO), range(40)):
            assert refusal.status_code == 503
            assert "cannot be used" in refusal.json()["detail"]
        eventually(lambda: readiness(gateway) == status)
        assert not bridge.call().is_error
        assert upstream.last.target == "/one"
        assert replace(bridge, key="rvp_unknown").post("tools/list").status_code == 401
        assert "cannot reach its database" in limited.call().text
    eventually(lambda: gateway.put_manifest(bridge.slug, TWO).status_code == 200)
    eventually(lambda: readiness(gateway) == "ok")
    assert not limited.call().is_error
    assert upstream.last.target == "/two"
    calls = gateway.admin.get("/calls", params={"bridge": bridge.slug}).json()["calls"]
    assert [call["outcome"] for call in calls] == ["ok", "refused", "ok"]


@pytest.mark.parametrize("fault", ["stopped", "frozen"])
def test_calls_go_on_without_postgresql_and_it_recovers(replica, postgresql, upstream, fault):
    check_outage(replica, upstream, getattr(postgresql, fault)(), "degraded")


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_calls_go_on_when_no_file_can_be_written_and_it_recovers(on_sqlite, upstream):
    @contextmanager
    def full_disk(pid):
        before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, before[1]))
        yield
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)

    check_outage(on_sqlite, upstream, full_disk(on_sqlite.process.pid), "ok")


def test_a_frozen_database_does_not_keep_the_gateway_from_stopping(env, postgresql, tmp_path, upstream):
    with running_gateway(tmp_path, env=env) as gateway:
        bridge = gateway.bridge(ONE, upstream.url)
        with postgresql.frozen():
            bridge.call()
            gateway.process.terminate()
            assert gateway.process.wait(60) == 0
        assert_no_traceback(gateway.log)


def test_a_silent_holder_of_the_write_lock_loses_it(replica, env, upstream):
    import asyncpg

    with closing(asyncio.new_event_loop()) as loop:
        holder = loop.run_until_complete(asyncpg.connect(env["RAVENSPORT_DATABASE_URL"]))
        loop.run_until_complete(holder.execute(f"BEGIN; SELECT pg_advisory_xact_lock({WRITE_LOCK})"))
        eventually(lambda: replica.admin.put("/routes/r", json={"base_url": upstream.url}).is_success)
        with pytest.raises((asyncpg.PostgresError, asyncpg.InterfaceError, OSError)):
            loop.run_until_complete(holder.execute("COMMIT"))
        holder.terminate()


@contextmanager
def sqlite_locked(file):
    with closing(sqlite3.connect(file, isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        yield


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_a_caller_who_leaves_during_a_write_leaves_no_lock_behind(request, upstream, store, era):
    gateway = request.getfixturevalue("on_sqlite" if store == "sqlite" else "replica")
    bridge = gateway.bridge(ONE, upstream.url)
    limited = replace(bridge, key=gateway.new_key(bridge.slug, rate_limit="100/hour"))
    gateway.admin.get("/calls")  # So that no flush of the log is ahead of the call.
    with (
        sqlite_locked(gateway.data_dir / "ravensport.db")
        if store == "sqlite"
        else request.getfixturevalue("postgresql").frozen()
    ):
        with dial(gateway, call_bytes(limited, era)):
            eventually(lambda: metric(gateway, "calls_in_flight") == 1)
        eventually(lambda: metric(gateway, "calls_in_flight") == 0)
    eventually(lambda: gateway.put_manifest(bridge.slug, TWO).status_code == 200)
    assert not limited.call().is_error
    assert [received.target for received in upstream.requests] == ["/two"]


def test_a_gateway_that_stays_out_of_step_refuses_writes_and_then_reads(tmp_path, upstream):
    env = {"RAVENSPORT_STALE_WRITES_S": 1, "RAVENSPORT_STALE_READS_S": 3}
    with running_gateway(tmp_path, env=env) as gateway:
        bridge = notes_bridge(gateway, upstream)
        with without_table(gateway, "clock"):
            eventually(lambda: "cut off" in bridge.call(tool="add_note").text)
            assert not bridge.call(tool="list_notes").is_error
            assert gateway.http.get("/readyz").status_code == 200
            eventually(lambda: "cut off" in bridge.call(tool="list_notes").text)
            assert gateway.http.get("/readyz").status_code == 503
        eventually(lambda: not bridge.call(tool="add_note").is_error)
        assert readiness(gateway) == "ok"
