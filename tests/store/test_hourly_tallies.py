import asyncio
import time

import pytest

from ravensport.runtime.settings import Settings
from ravensport.store.call_log import CallLog, Tally
from ravensport.store.opening import open_store
from ravensport.store.records import CallRecord
from tests.support.postgresql import running_postgresql


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/store.db"
    else:
        with running_postgresql() as url:
            yield f"{url}?sslmode=disable"


def test_calls_are_tallied_by_hour_and_bridge(database_url, tmp_path):
    since = time.time() - 3 * 3600
    calls = [(-0.1, "a", "ok"), (0.1, "a", "ok"), (0.9, "a", "failed"), (1.6, "b", "ok"), (2.1, "a", "ok")]
    calls += [(0.5, "a", "approved"), (1.5, "c", "denied")]
    settings = Settings(
        data_dir=tmp_path, database_url=database_url, secret_key="k" * 32, admin_token="t" * 32
    )

    async def tally():
        async with open_store(settings) as (database, _):
            log = CallLog(database, max_rows=100, max_days=1)
            for hours, slug, outcome in calls:
                log.add(CallRecord(since + hours * 3600, slug, "key", "t", "GET", "/", 200, outcome, 10, 0))
            return await log.hourly(since, 2, ["a", "c"]), await log.hourly(since, 2, [])

    overall = {0: Tally(2, 1, 20), 1: Tally(1, 0, 10)}
    assert asyncio.run(tally()) == ((overall, {"a": {0: Tally(2, 1, 20)}, "c": {}}), (overall, {}))
