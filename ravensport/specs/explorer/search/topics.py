"""Everyday questions about the caller or the service itself, which share no word with their endpoint."""

from collections.abc import Sequence
from dataclasses import dataclass

from ravensport.specs.explorer.search import lexicon
from ravensport.specs.explorer.search.documents import Profile
from ravensport.specs.explorer.search.lexicon import Action
from ravensport.specs.explorer.search.query import ApiWords, Query


@dataclass(frozen=True, slots=True)
class _Topic:
    cues: list[str]
    """A question has one of these."""
    padding: list[str]
    """And it may have these, but nothing else."""
    endings: list[str]
    """How APIs end such a path, the likeliest first."""


def _topic(cues: str, padding: str, endings: str) -> _Topic:
    return _Topic(cues.split(), f"{padding} detail details info information".split(), endings.split())


_SERVICE = "server service api system instance backend daemon engine node cluster site app application"
_TOPICS = (
    _topic(
        cues="me my myself whoami current currently authenticated logged signed",
        padding="user account profile identity own name username id now",
        endings="me whoami self myself currentuser user userinfo profile account",
    ),
    _topic(
        cues="version",
        padding=f"my build number running installed deployed current software {_SERVICE}",
        endings="version buildinfo about info serverinfo status",
    ),
    _topic(cues=_SERVICE, padding="", endings="info serverinfo about version buildinfo status"),
    _topic(
        cues=f"""up down alive running working ok okay health healthy healthcheck reachable online responding
            operational ping uptime liveness connectivity {_SERVICE}""",
        padding="my status state still whether now test connection available ready",
        endings="""health healthz healthcheck ping alive livez liveness ready readyz readiness heartbeat
            status version buildinfo info""",
    ),
)


class Topics:
    def __init__(self, profiles: Sequence[Profile], api: ApiWords) -> None:
        self._profiles, self._api = profiles, api
        self._answers = [_answers(topic, profiles) for topic in _TOPICS]
        # Where there are many nodes or sites, the word means one of them.
        owners = {profile.ending for profile in profiles if profile.owners}
        self._own_things = {word for word in _SERVICE.split() if f"{word}s" in owners}

    def find(self, query: Query) -> list[int]:
        """The operations that answer the query, if it is such a question and no more."""
        said = {word.text for word in query.words if word.text not in lexicon.VERB_ACTIONS}
        action = query.action if query.verb in lexicon.VERB_ACTIONS else Action.READ
        if said & self._own_things:
            return []
        for topic, answers in zip(_TOPICS, self._answers, strict=True):
            if said.intersection(topic.cues) and not said.difference(
                topic.cues, topic.padding, self._api.name
            ):
                fitting = [number for number in answers if action in self._profiles[number].actions]
                cues = said.intersection(topic.cues)
                return sorted(fitting, key=lambda number: self._profiles[number].ending not in cues)
        return []


def _answers(topic: _Topic, profiles: Sequence[Profile]) -> list[int]:
    found = [
        (topic.endings.index(profile.ending), profile.depth, number)
        for number, profile in enumerate(profiles)
        if profile.ending in topic.endings and not profile.owners and not profile.is_many
    ]
    return [number for *_, number in sorted(found)]
