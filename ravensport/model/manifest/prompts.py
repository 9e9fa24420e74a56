"""A prompt's messages, filled in."""

from collections.abc import Mapping

from ravensport.model.exchange.request import CallRefused
from ravensport.model.manifest.model import Prompt, Role
from ravensport.model.manifest.template import Template
from ravensport.model.manifest.time_limit import check_filled_size
from ravensport.model.problems import listing


def fill_prompt(prompt: Prompt, arguments: Mapping[str, str]) -> list[tuple[Role, str]]:
    """The role and the text of each message."""
    if missing := [
        found.name for found in prompt.arguments if found.required and found.name not in arguments
    ]:
        raise CallRefused(f"The prompt '{prompt.name}' needs the argument {listing(missing)}.")
    messages = [(message.role, Template.parse(message.content)) for message in prompt.messages]
    check_filled_size(
        sum(len(arguments.get(found.name, "")) for _, text in messages for found in text.placeholders)
    )
    return [(role, text.fill(lambda found: arguments.get(found.name, ""))) for role, text in messages]
