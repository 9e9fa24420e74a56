"""A request that names a thing needs its id first, so the API's own search belongs among the hits."""

from collections import Counter
from collections.abc import Sequence

from ravensport.specs.explorer.search.profiles import Profile

_LEADING = 3
_CONSIDERED = 10
_MAX_LOOKUPS = 3


def with_lookups(ranked: list[int], lookups: Sequence[int], profiles: Sequence[Profile]) -> list[int]:
    """After the leading hits come the lookups for the ids that the first page needs."""
    needed: Counter[str] = Counter()
    for number in ranked[:_CONSIDERED]:
        needed.update(profiles[number].owners)
    if not needed:
        return ranked

    def need(number: int) -> int:
        kinds = profiles[number].finds or ()
        return min((needed[kind] for kind in kinds), default=1)

    useful = sorted(filter(need, lookups), key=need, reverse=True)[:_MAX_LOOKUPS]
    return list(dict.fromkeys(ranked[:_LEADING] + useful + ranked[_LEADING:]))
