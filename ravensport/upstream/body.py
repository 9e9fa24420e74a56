"""Reads the start of a body. aiohttp's own decompression takes half a gzip stream for a whole one."""

import zlib

import aiohttp

ACCEPTED_ENCODINGS = "gzip, deflate"

_INFLATED = frozenset({"gzip", "x-gzip", "deflate"})
_UNREADABLE = frozenset({"br", "zstd", "compress", "x-compress"})
_PIECE_BYTES = 16 * 1024
_PADDING = b"\x00\t\r\n "


class UnreadableEncoding(aiohttp.ClientError):
    pass


async def read_body(content: aiohttp.StreamReader, content_encoding: str, limit: int) -> bytes:
    """At most `limit` bytes, decompressed."""
    declared = content_encoding.lower().replace(",", " ").split()
    # Some servers put a charset or "none" in this header.
    encodings = [name for name in declared if name in _INFLATED or name in _UNREADABLE]
    if not encodings:
        if content.is_eof():
            return b"" if content.at_eof() else content.read_nowait(limit)
        body = bytearray()
        while len(body) < limit and (piece := await content.read(limit - len(body))):
            body += piece
        return bytes(body)
    if (len(encodings) > 1 or encodings[0] in _UNREADABLE) and await content.read(1):
        raise UnreadableEncoding
    try:
        return await _inflate(content, encodings[0], limit)
    except zlib.error:
        raise aiohttp.ClientPayloadError from None


async def _inflate(content: aiohttp.StreamReader, encoding: str, limit: int) -> bytes:
    body = bytearray()
    inflater = None
    piece = signature = b""
    while len(body) < limit and (piece := piece or await content.read(_PIECE_BYTES)):
        if inflater is None:
            bits = _window_bits(encoding, piece)
            inflater = zlib.decompressobj(bits)
            # Bare deflate has no checksum, so only its ending with the body shows that it is whole.
            signature = piece[:1] if bits > 0 else b""
        elif inflater.eof:
            if not (piece := piece.lstrip(_PADDING)):
                continue
            # A body may be several streams in a row. Anything else that a server appends is no part of it.
            if not piece.startswith(signature):
                break
            inflater = zlib.decompressobj(bits)
        body += inflater.decompress(piece, limit - len(body))
        piece = inflater.unused_data
    if inflater and not inflater.eof and len(body) < limit:
        raise aiohttp.ClientPayloadError
    return bytes(body)


def _window_bits(encoding: str, start: bytes) -> int:
    if encoding != "deflate":
        return 16 + zlib.MAX_WBITS
    # Servers send deflate both with zlib's header and without.
    return zlib.MAX_WBITS if start[0] & 0x0F == zlib.DEFLATED else -zlib.MAX_WBITS
