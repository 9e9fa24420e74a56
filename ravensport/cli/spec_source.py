"""A spec from what a user types: a file, a URL, or - for standard input."""

import asyncio
import re
import sys
from contextlib import aclosing
from pathlib import Path

from ravensport.model.documents.text import decode
from ravensport.model.stored_spec import MAX_SPEC_BYTES, too_large
from ravensport.specs.openapi.spec import Spec


def is_url(source: str) -> bool:
    return re.match("https?://", source, re.IGNORECASE) is not None


def read_spec(source: str) -> Spec:
    if is_url(source):
        return Spec.from_text(decode(asyncio.run(_download(source))))
    if source != "-":
        return Spec.from_file(Path(source))
    if len(content := sys.stdin.buffer.read(MAX_SPEC_BYTES + 1)) > MAX_SPEC_BYTES:
        raise too_large()
    return Spec.from_text(decode(content))


async def _download(url: str) -> bytes:
    from ravensport.upstream.download import download_spec
    from ravensport.upstream.sender import Sender

    async with aclosing(Sender()) as sender:
        download = await download_spec(sender.send, url)
    assert download
    return download.content
