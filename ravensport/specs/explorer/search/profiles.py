"""What an operation does, and to what."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ravensport.specs.explorer.search import documents, lexicon
from ravensport.specs.explorer.search.lexicon import Action
from ravensport.specs.explorer.search.query import ApiWords
from ravensport.specs.explorer.search.words import TOKEN, is_plural, stem, stems, words
from ravensport.specs.openapi.model import Operation
from ravensport.specs.openapi.shapes import Shapes
from ravensport.specs.openapi.spec import Spec

_RARELY = 0.01
_HOST = re.compile(r"//([^/\s]+)")
_FILLER = re.compile(r"api|apis|rest|json|v|\d+")


@dataclass(frozen=True, slots=True)
class Profile:
    actions: frozenset[Action]
    title: tuple[str, ...]
    path: tuple[str, ...]
    resource: tuple[str, ...]
    owners: tuple[str, ...]
    """What its path's ids are of."""
    finds: tuple[str, ...] | None
    """If it is a search that needs no id: of what. Empty means of anything."""
    spellings: frozenset[str]
    """Unstemmed, since stems merge words that an API tells apart."""
    is_many: bool
    depth: int
    deprecated: bool


def read_profiles(operations: Sequence[Operation], shapes: Shapes) -> list[Profile]:
    return [_profile(operation, _returns_array(operation, shapes)) for operation in operations]


def api_words(spec: Spec, profiles: Sequence[Profile]) -> ApiWords:
    in_paths = Counter(term for profile in profiles for term in profile.path)
    names = " ".join([spec.title, *_HOST.findall(" ".join(spec.servers))])
    rare = len(profiles) * _RARELY
    name = frozenset(word for word in TOKEN.findall(names.lower()) if in_paths[stem(word)] <= rare)
    return ApiWords(name, frozenset(in_paths))


def _profile(operation: Operation, returns_array: bool) -> Profile:
    segments, resource = documents.segments(operation), words(documents.resource(operation))
    title = words(documents.title(operation)) or words(operation.operation_id)
    path = [word for segment in segments for word in words(segment) if not _FILLER.fullmatch(word)]
    actions = _actions(operation.method, title[:1] + resource[:1] + words(operation.operation_id)[:1])
    is_item = segments[-1:] == ["{}"]
    is_lookup = Action.READ in actions and "{}" not in segments and not lexicon.LOOKUP_WORDS.isdisjoint(path)
    owners = (term for owner, segment in pairwise(segments) if segment == "{}" for term in stems(owner))
    return Profile(
        actions=actions,
        title=tuple(map(stem, title)),
        path=tuple(dict.fromkeys(map(stem, path))),
        resource=tuple(map(stem, resource)),
        owners=tuple(dict.fromkeys(owners)),
        finds=tuple(stem(word) for word in path if word not in lexicon.LOOKUP_WORDS) if is_lookup else None,
        spellings=frozenset(title + path),
        is_many=(returns_array and Action.READ in actions)
        or not lexicon.MANY_WORDS.isdisjoint(title[:1])
        or (not is_item and any(map(is_plural, resource))),
        depth=len(segments),
        deprecated=operation.deprecated,
    )


def _actions(method: str, leading_words: list[str]) -> frozenset[Action]:
    """POST serves for anything, so its own words decide."""
    usual, verbs = lexicon.METHOD_ACTIONS.get(method, Action.RUN), lexicon.VERB_ACTIONS
    spoken = (verbs.get(word) or verbs.get(word.removesuffix("s")) for word in leading_words)
    said = next(filter(None, spoken), None)
    if usual is Action.READ or not said:
        return frozenset({usual})
    return frozenset({said} if method == "POST" else {said, usual})


def _returns_array(operation: Operation, shapes: Shapes) -> bool:
    response = operation.responses.get("200")
    contents = response.contents.values() if response else ()
    return any(shapes.of(content.schema).is_a("array") for content in contents)
