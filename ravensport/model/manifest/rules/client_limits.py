"""Warnings of what clients cut without a word, measured as it is served."""

from ravensport.model.exchange.encoding import as_json
from ravensport.model.manifest.model import EXPLORER_INSTRUCTIONS, Manifest
from ravensport.model.manifest.tools import ManifestTool
from ravensport.model.problems import Location, Report

MAX_TEXT_BYTES = 2048
MAX_SCHEMA_BYTES = 5000


def check_listing(served: ManifestTool, at: Location, report: Report) -> None:
    listing, tool = served.listing, served.tool
    if (size := _bytes(listing.get("description", ""))) > MAX_TEXT_BYTES:
        message = (
            f"Claude Code cuts a description at {MAX_TEXT_BYTES:,} bytes, and this one has {size:,}"
            f"{' with its variants' if tool.variants else ''}. Shorten it, or move a part to a skill."
        )
        report.warn("client-limit", (*at, "description") if tool.description else at, message)
    if (size := _bytes(as_json(listing["inputSchema"]))) > MAX_SCHEMA_BYTES:
        message = (
            f"Codex drops every description from a schema of over {MAX_SCHEMA_BYTES:,} bytes, and this one"
            f" is listed with {size:,}. Shorten them, or remove the arguments that nobody needs."
        )
        report.warn("client-limit", (*at, "inputSchema"), message)


def check_instructions(manifest: Manifest, report: Report) -> None:
    size = _bytes(
        (f"{EXPLORER_INSTRUCTIONS}\n\n" if manifest.explorer else "") + (manifest.instructions or "")
    )
    if size > MAX_TEXT_BYTES:
        counting = " with the explorer's own" if manifest.explorer else ""
        message = (
            f"Claude Code cuts instructions at {MAX_TEXT_BYTES:,} bytes, and these have {size:,}{counting}."
            " Shorten them, or move a part to a skill."
        )
        report.warn("client-limit", ("instructions",), message)


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace"))
