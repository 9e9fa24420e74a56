"""Does as a model would with a result that was cut: makes each call that its notes name."""

import json
import re

_CALL = re.compile(r"(?m)(Go on with|Too large to show here:) read_result\w* (\{.*\})$")


def calls_in(notes):
    """The call that goes on, or None; and those for what was too large."""
    found = [(lead, json.loads(arguments)) for lead, arguments in _CALL.findall(notes)]
    onward = next((arguments for lead, arguments in found if lead == "Go on with"), None)
    return onward, [arguments for lead, arguments in found if lead != "Go on with"]


def parts_from(first, read):
    """`first` and what `read(arguments)` gives have `text` and `notes`."""
    parts = [first]
    while onward := calls_in(parts[-1].notes)[0]:
        parts.append(read(onward))
    return parts


def result_id(result):
    return re.search(r'result_id\\?":\\?"(\w+)', result.notes or result.text)[1]
