"""Which operations a user would keep, where a manifest cannot hold them all."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from ravensport.model.exchange import paths
from ravensport.specs.openapi.effects import acts_as, only_reads
from ravensport.specs.openapi.model import SpecOperation
from ravensport.specs.openapi.outputs import success_schema
from ravensport.specs.openapi.spec import Spec
from ravensport.specs.prose import words_of

_ADMINISTRATION = re.compile(r"admin(istrat\w+)?s?|sudo|superuser|internal|debug")
_SET_UP = re.compile(
    r"(web)?hooks?|keys?|secrets?|tokens?|oauth\d?|credentials?|runners?|settings?|variables?|avatar|proxy"
    r"|watch|test|permissions?|protections?|templates?"
)
_SAYS_NOTHING = re.compile(r"apis?|rest|v\d\w*|[\d.-]*|search|list|query|all|me")
_WORTH = {"GET": 1, "POST": 0.7, "PATCH": 0.6, "PUT": 0.5, "DELETE": 0.2}
_OTHER_METHOD = 0.1
_PER_OWNER = 0.9
_SET_UP_SHARE = 0.3
_PER_REPEAT = 0.75

_Chain = tuple[str, ...]


def is_administration(operation: SpecOperation) -> bool:
    labels = " ".join([*_resources(operation)[:2], *operation.tags])
    return any(map(_ADMINISTRATION.fullmatch, words_of(labels) + words_of(operation.operation_id)[:1]))


def by_usefulness(spec: Spec, operations: Sequence[SpecOperation]) -> list[SpecOperation]:
    """The best first."""
    chains = {operation.key: _resources(operation) for operation in operations}
    centrality = _centrality(operations, chains)
    scores = {found.key: centrality[chains[found.key]] * _share(found) for found in operations}
    # Another way to get the same kind of answer adds less than the first did.
    seen: Counter[object] = Counter()
    best_read: dict[_Chain, float] = {}
    for operation in sorted(operations, key=lambda found: (not only_reads(found), -scores[found.key])):
        key, chain = operation.key, chains[operation.key]
        shape = spec.shapes.of(success_schema(operation))
        kind = (operation.method, shape.name or spec.shapes.of(shape.items).name or chain)
        scores[key] *= _PER_REPEAT ** (seen[kind] // 2)  # A list and its item go together.
        seen[kind] += 1
        if only_reads(operation):
            best_read[chain] = max(scores[key], best_read.get(chain, 0))
        else:
            scores[key] = min(scores[key], _WORTH["POST"] * best_read.get(chain, math.inf))
    return sorted(
        operations, key=lambda found: (is_administration(found), found.deprecated, -scores[found.key])
    )


def _centrality(operations: Sequence[SpecOperation], chains: dict[str, _Chain]) -> dict[_Chain, float]:
    """By the operations on a resource and below it, and by those that take its id."""
    below = Counter(chain[: end + 1] for chain in chains.values() for end in range(len(chain)))
    taken = Counter(name for found in operations for name in _ids_taken(found))
    largest: Counter[str] = Counter()
    for chain, count in below.items():
        largest[chain[-1]] = max(count, largest[chain[-1]])

    def of(chain: _Chain) -> float:
        # Repositories count for something wherever they are listed, and most at their own place.
        count, most = below[chain], largest[chain[-1]]
        size = math.sqrt(count * most) + taken[_thing(chain[-1])] * count / most * chain[-1].endswith("s")
        is_set_up = any(map(_SET_UP.fullmatch, words_of(" ".join(chain))))
        return math.log1p(size) * (_SET_UP_SHARE if is_set_up else 1)

    return {chain: of(chain) for chain in below}


def _share(operation: SpecOperation) -> float:
    *owners, _ = paths.rewrite(operation.path, lambda _: "{}").rstrip("/{}").split("{}/")
    depth = sum(map(bool, owners))
    is_unfinished = re.search(r"/v\d+(alpha|beta)", operation.path)
    share = _WORTH.get(acts_as(operation), _OTHER_METHOD) * (_SET_UP_SHARE if is_unfinished else 1)
    return share * _PER_OWNER**depth


def _ids_taken(operation: SpecOperation) -> set[str]:
    return {_thing(found.name) for found in operation.parameters if words_of(found.name)[-1:] == ["id"]}


def _thing(name: str) -> str:
    """Alike for `devices` and `device_id`."""
    return "".join(words_of(name)).removesuffix("id").removesuffix("s")


def _resources(operation: SpecOperation) -> _Chain:
    """The names in its path, the outermost first."""
    segments = re.split("[/:]", paths.rewrite(operation.path, lambda _: "").removesuffix(".json"))
    names = tuple(name for name in segments[:20] if not _SAYS_NOTHING.fullmatch(name.lower()))
    return names or ("",)
