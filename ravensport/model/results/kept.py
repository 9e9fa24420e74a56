"""The whole of an answer that was cut, and what can be read from it."""

import msgspec
from msgspec import Struct

from ravensport.model.documents.exact_json import NOT_JSON, parse, write
from ravensport.model.exchange.request import CallRefused
from ravensport.model.results.parts import Pager, Part
from ravensport.model.results.query import evaluate
from ravensport.model.results.result import Result
from ravensport.model.results.sequences import sequence_of

KEPT_SECONDS = 15 * 60
MAX_KEPT_BYTES = 512 * 1024 * 1024
MAX_KEPT_BYTES_A_CALLER = 64 * 1024 * 1024
LEAST_KEPT_BYTES = 64 * 1024
"""What a smaller one counts as, which bounds their number."""


class Kept(Struct, frozen=True):
    text: str
    """Redacted, and with the selection made."""
    is_json: bool
    budget: int
    is_whole: bool
    next_page: tuple[str, ...]
    """The headers that lead to the API's next page. They come with the last part."""

    def packed(self) -> bytes:
        return msgspec.msgpack.encode(self)


class Question(Struct, frozen=True):
    """The reader's arguments."""

    result_id: str
    query: str = ""
    search: str = ""
    offset: int | None = None


def read_kept(reader: str, question: Question, packed: bytes) -> Result:
    """Raises `CallRefused`."""
    kept = msgspec.msgpack.decode(packed, type=Kept)
    text, is_json, call = kept.text, kept.is_json, {"result_id": question.result_id}
    if question.query:
        if (value := parse(text)) is NOT_JSON:
            raise CallRefused("This result is not JSON, so it takes no query. Use search or offset.")
        value, call["query"] = evaluate(question.query, value, len(text)), question.query
        try:
            text, is_json = write(value), True
        except RecursionError:
            raise CallRefused("What the query finds nests too deeply. Use search or offset.") from None
        if len(text) <= kept.budget and not (question.search or question.offset):
            return Result(text)
        if isinstance(value, str):
            text, is_json = value.encode(errors="backslashreplace").decode(), False
    pager = Pager(sequence_of(text, kept.budget, is_json=is_json), kept.budget, reader, call, kept.is_whole)
    offset = question.offset or 0
    if question.search:
        return pager.matches(question.search, pager.position(offset) if offset < 0 else offset)

    def lay_out(part: Part) -> Result:
        return Result(part.text, (*part.notes, *kept.next_page * (part.is_last and not question.query)))

    return lay_out(pager.part(pager.position(offset), lay_out, at_least=1))
