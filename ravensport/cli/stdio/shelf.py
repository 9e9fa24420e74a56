"""The kept results of the one local client. They stay in memory, and go with the process."""

import time

from ravensport.model.results.kept import KEPT_SECONDS, LEAST_KEPT_BYTES, MAX_KEPT_BYTES_A_CALLER


class MemoryShelf:
    def __init__(self) -> None:
        self._kept: dict[str, tuple[float, bytes]] = {}
        """With the time of its last use, and in that order."""

    async def put(self, owner: str, result_id: str, content: bytes) -> None:
        self._kept[result_id] = time.monotonic(), content
        self._drop_old()

    async def use(self, owner: str, result_id: str) -> int | None:
        self._drop_old()
        if result_id not in self._kept:
            return None
        await self.put(owner, result_id, content := self._kept.pop(result_id)[1])
        return len(content)

    async def get(self, owner: str, result_id: str) -> bytes | None:
        return self._kept[result_id][1] if result_id in self._kept else None

    def _drop_old(self) -> None:
        room = MAX_KEPT_BYTES_A_CALLER
        for result_id, (used, content) in reversed(list(self._kept.items())):
            room -= max(len(content), LEAST_KEPT_BYTES)
            if room < 0 or time.monotonic() > used + KEPT_SECONDS:
                del self._kept[result_id]
