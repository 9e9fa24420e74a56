"""What an operation does to the API's state, where its method says otherwise."""

import re
from functools import lru_cache

from ravensport.model.exchange import paths
from ravensport.model.exchange.request import SAFE_METHODS
from ravensport.specs.openapi.model import SpecOperation
from ravensport.specs.prose import words_of

_SIGNING_OUT = re.compile(r"\b(log|sign) ?(out|off)$")
_PLAIN_CHANGES = frozenset(
    """logout signout logoff revoke delete remove destroy purge wipe erase unsubscribe reboot shutdown restart
    kill terminate activate deactivate enable disable cancel reset uninstall invalidate regenerate""".split()  # noqa: SIM905
)
# These are nouns as often, or name what a read computes.
_LIKELY_CHANGES = frozenset(
    """create update add set send clear flush start stop pause resume rename approve reject subscribe toggle
    rotate drop kick ban unban invite unlock publish unpublish trigger modify""".split()  # noqa: SIM905
)
_READING = frozenset(
    """get list read fetch retrieve return show view find search check describe query preview download
    lookup look count""".split()  # noqa: SIM905
)
_ABOUT_A_CHANGE = frozenset(
    """status history log logs info preview options reasons policy policies requests ons settings form
    date time url link""".split()  # noqa: SIM905
)
_FORMAT = re.compile(r"\.(json|xml|php|aspx?|do|cgi|html?|\{\})$")


def acts_as(operation: SpecOperation) -> str:
    """Its method; for a GET that is plainly a write, such as /logout, the one that it should have had."""
    if operation.method != "GET":
        return "GET" if operation.graphql and operation.is_read else operation.method
    verb = _change(operation.path, operation.operation_id, operation.summary or operation.description[:40])
    return "GET" if verb is None else "DELETE" if verb == "delete" else "POST"


def only_reads(operation: SpecOperation) -> bool:
    return acts_as(operation) in SAFE_METHODS


@lru_cache(maxsize=4096)
def _change(path: str, operation_id: str, summary: str) -> str | None:
    named, action = words_of(operation_id), _action(path)
    told = next(iter(words_of(summary[:40])), "")
    if {told, told.removesuffix("s"), told.removesuffix("es")} & _READING:
        # A framework makes up "Get Logout" from the method and the path.
        is_made_up = words_of(summary[:200])[1:] in (action, words_of(path))
        if not (is_made_up and action and action[0] in _PLAIN_CHANGES):
            return None
    if _SIGNING_OUT.search(" ".join(action)):
        return "logout"
    for words in (action, named):
        if words and words[0] in _PLAIN_CHANGES and words[-1] not in _ABOUT_A_CHANGE | _READING:
            return words[0]
    is_likely = action and action[0] in _LIKELY_CHANGES and action[-1] not in _ABOUT_A_CHANGE
    # An operationId may start with the method, whatever the operation does.
    is_told = told.removesuffix("s") in _LIKELY_CHANGES | _PLAIN_CHANGES
    return action[0] if is_likely and (is_told or _READING.isdisjoint([*named, *action])) else None


def _action(path: str) -> list[str]:
    """The words of the last thing that the path names: `revoke`, in /auth.revoke and /revoke/{id}."""
    selected = re.search(r"(?i)[?#&](?:action|method|op|cmd)=([\w.]+)", path)
    text = selected[1] if selected else _FORMAT.sub("", paths.rewrite(path, lambda _: "{}"))
    return next(filter(None, map(words_of, reversed(re.split("[/.:]", text)))), [])
