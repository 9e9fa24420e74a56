"""JSON for people to edit: what fits stays on one line, so that indentation doesn't eat the limit."""

import json
from typing import Any

_WIDTH = 120


def write_json(value: Any, indent: int = 0, lead: int = 0) -> str:
    """`lead` is how much of the first line is taken, after its indentation."""
    flat = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict | list):
        return flat
    members = value.values() if isinstance(value, dict) else value
    if indent + lead + len(flat) <= _WIDTH or not any(isinstance(member, dict | list) for member in members):
        return flat
    if isinstance(value, dict):
        keys = [f"{json.dumps(key, ensure_ascii=False)}: " for key in value]
    else:
        keys = [""] * len(value)
    pad = " " * indent
    lines = [
        f"{pad}  {key}{write_json(member, indent + 2, len(key))}"
        for key, member in zip(keys, members, strict=True)
    ]
    return flat[0] + "\n" + ",\n".join(lines) + f"\n{pad}{flat[-1]}"
