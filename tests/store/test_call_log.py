import asyncio
import time

from msgspec.structs import replace

from ravensport.store.call_log import CallLog, Tally
from ravensport.store.opening import open_store
from ravensport.store.records import CallRecord

DAY = 86_400


def call(tool, moment):
    return CallRecord(moment, "bridge", "key", tool, "GET", "/", 200, "ok", 1.0, 2)


def with_log(settings, use, **retention):
    """The tools of the calls that the log holds after `use`."""

    async def run():
        async with open_store(settings) as (database, _):
            log = CallLog(database, **{"max_rows": 100, "max_days": 30} | retention)
            await use(log, database)
            return [found.tool for found in await log.recent(100)]

    return asyncio.run(run())


def test_only_the_newest_rows_are_kept(store_settings):
    async def use(log, database):
        now = time.time()
        for tool in "abcde":
            log.add(call(tool, now))
            await log.flush()

    assert with_log(store_settings, use, max_rows=3) == ["e", "d", "c"]


def test_old_calls_are_dropped(store_settings):
    async def use(log, database):
        log.add(call("old", time.time() - 3 * DAY))
        log.add(call("recent", time.time() - DAY))

    assert with_log(store_settings, use, max_days=2) == ["recent"]


def test_calls_wait_while_the_database_fails_and_that_is_said_once(store_settings, caplog):
    async def use(log, database):
        async def rename(old, new):
            async with database.writing() as connection:
                await connection.exec_driver_sql(f"ALTER TABLE {old} RENAME TO {new}")

        await rename("calls", "away")
        for tool in "ab":
            log.add(call(tool, time.time()))
            await log.flush()
        await rename("away", "calls")

    assert with_log(store_settings, use) == ["b", "a"]
    assert caplog.text.count("held in memory") == 1


def test_failed_writes_do_not_count_towards_retention(store_settings):
    async def use(log, database):
        async def run(statement):
            async with database.writing() as connection:
                await connection.exec_driver_sql(statement)

        log.add(call("a", time.time()))
        await log.flush()
        await run("CREATE UNIQUE INDEX obstacle ON calls (bridge)")
        log.add(call("b", time.time()))
        for _ in range(5):
            await log.flush()
        await run("DROP INDEX obstacle")

    assert with_log(store_settings, use, max_rows=3) == ["b", "a"]


def test_a_path_that_no_database_takes_does_not_block_the_log(store_settings):
    async def use(log, database):
        log.add(replace(call("odd", time.time()), path="/\0\ud800"))
        assert (await log.recent(1))[0].path == r"/\x00\ud800"
        log.add(call("next", time.time()))

    assert with_log(store_settings, use) == ["next", "odd"]


def test_calls_are_tallied_by_hour(store_settings):
    async def use(log, database):
        since = time.time() - 7200
        for seconds, outcome in [(1, "ok"), (3599, "failed"), (3601, "ok")]:
            log.add(replace(call("t", since + seconds), outcome=outcome))
        expected = {0: Tally(2, 1, 2), 1: Tally(1, 0, 1)}
        assert await log.hourly(since, 2, ["bridge", "idle"]) == (expected, {"bridge": expected, "idle": {}})

    with_log(store_settings, use)


def test_the_log_outlives_a_clock_that_jumps_ahead_and_back(store_settings, monkeypatch):
    def logging(tool):
        async def use(log, database):
            log.add(call(tool, time.time()))

        return use

    assert with_log(store_settings, logging("before")) == ["before"]
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time: now() + 40 * DAY)
        assert with_log(store_settings, logging("during")) == ["during"]
    assert with_log(store_settings, logging("after")) == ["after", "before", "during"]
