"""A day's calls, hour by hour, as the shapes of a small chart."""

from collections.abc import Mapping
from dataclasses import dataclass

from ravensport.store.call_log import Tally

HOURS = 24

_STEP = 6
_BAR = 4
_HEIGHT = 32


@dataclass(frozen=True)
class Chart:
    hours: Mapping[int, Tally]
    """By position, the oldest first. An hour without calls is left out."""

    box = f"0 0 {HOURS * _STEP} {_HEIGHT}"
    baseline = "".join(f"M{hour * _STEP + 1} {_HEIGHT}v-1h{_BAR}v1z" for hour in range(HOURS))

    @property
    def total(self) -> Tally:
        return sum(self.hours.values(), Tally())

    @property
    def call_bars(self) -> str:
        return self._bars({hour: tally.calls for hour, tally in self.hours.items()})

    @property
    def error_bars(self) -> str:
        return self._bars({hour: tally.errors for hour, tally in self.hours.items() if tally.errors})

    @property
    def latency_line(self) -> str:
        slowest = max((tally.mean_ms for tally in self.hours.values()), default=0) or 1
        return "".join(
            f"{'L' if hour - 1 in self.hours else 'M'}{(hour + 0.5) * _STEP:g}"
            f" {_HEIGHT - 2 - tally.mean_ms / slowest * (_HEIGHT - 6):.1f}h0"
            for hour, tally in sorted(self.hours.items())
        )

    def _bars(self, counts: Mapping[int, int]) -> str:
        busiest = max((tally.calls for tally in self.hours.values()), default=1)
        heights = {hour: max(count / busiest * _HEIGHT, 2) for hour, count in counts.items()}
        return "".join(
            f"M{hour * _STEP + 1} {_HEIGHT}v-{height:.1f}h{_BAR}V{_HEIGHT}z"
            for hour, height in heights.items()
        )
