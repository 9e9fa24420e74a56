"""A spec in several files, as a zip. Nothing is extracted, so no name in it can reach the disk."""

import io
import posixpath
import re
import stat
import zipfile
import zlib
from functools import partial

from ravensport.model.documents.text import decode
from ravensport.model.problems import Refused, listing, shorten
from ravensport.model.stored_spec import MAX_SPEC_BYTES, is_zip, too_large
from ravensport.specs.openapi.model import Flaw
from ravensport.specs.openapi.parsing import mapping, parse_value
from ravensport.specs.openapi.references import References
from ravensport.specs.sources.postman import is_collection
from ravensport.specs.sources.shell import has_command

MAX_FILES = 20_000
_ENTRY_MARK = b"PK\x01\x02"
_SDL_ENDINGS = (".graphql", ".graphqls", ".gql")
_ENDINGS = (".json", ".yaml", ".yml")
_SCRIPT_ENDINGS = (".sh", ".bash", ".curl", ".txt", ".cmd", ".bat", ".ps1")
_INTROSPECTION = b'"__schema"'
_LEADS_OUT = re.compile(r"\A(/|[A-Za-z]:|\.\.(/|\Z))")
_HIDDEN = re.compile(r"(\A|/)(\.|__MACOSX/|node_modules/)")
_VERSION_FIELD = re.compile(r"""\b(openapi|swagger)["']?\s*:\s*["']?\d""")


def unzipped(content: bytes) -> bytes:
    """One document that holds all that a zip's spec refers to. Any other content stays as it is."""
    if not is_zip(content):
        return content
    files = _files_in(content)
    shown = sorted(name for name in files if not _HIDDEN.search(name))
    documents = [name for name in shown if name.lower().endswith(_ENDINGS)]
    if main := _main_file(files, documents):
        references = References(parse_value(decode(files[main])), read=partial(_text_of, files, main))
        return references.as_document()
    if schemas := [name for name in shown if name.lower().endswith(_SDL_ENDINGS)]:
        return "\n".join(decode(files[name]) for name in schemas).encode()
    # Postman exports environments beside a collection.
    collections = [name for name in documents if _is_collection(files[name])]
    if len(collections) > 1:
        raise _refusal(f"has several collections: {listing(collections)}. Keep one")
    if collections:
        return files[collections[0]]
    texts = (decode(files[name]) for name in shown if name.lower().endswith(_SCRIPT_ENDINGS))
    if not any(_INTROSPECTION in files[name] for name in documents) and (
        scripts := list(filter(has_command, texts))
    ):
        return "\n\n".join(scripts).encode()
    if len(documents) == 1:
        return files[documents[0]]
    raise _refusal(
        "has no JSON or YAML file with an 'openapi' or 'swagger' field, no Postman collection, no .graphql"
        " file and no script with curl commands"
    )


def _files_in(content: bytes) -> dict[str, bytes]:
    # Before it is opened, which makes an object for each.
    if content.count(_ENTRY_MARK) > MAX_FILES:
        raise _refusal(f"has over {MAX_FILES:,} files. Zip only the spec's own")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_SPEC_BYTES:
                raise too_large()
            return {
                _name_of(entry): _content_of(archive, entry)
                for entry in archive.infolist()
                if not (entry.filename.endswith("/") or stat.S_ISLNK(entry.external_attr >> 16))
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OverflowError):
        raise _refusal("is damaged. Make it again") from None


def _name_of(entry: zipfile.ZipInfo) -> str:
    name = posixpath.normpath(entry.filename.replace("\\", "/"))
    if _LEADS_OUT.match(name):
        raise _refusal(f"has a path that leads out of it, {shorten(name)!r}. Zip it from the folder above")
    return name


def _content_of(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    # Only these two methods can be stopped at the size that the entry declares.
    if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _refusal("has a password, or another compression than deflate. Make a plain one")
    with archive.open(entry) as file:
        return file.read(entry.file_size)


def _main_file(files: dict[str, bytes], documents: list[str]) -> str | None:
    """The OpenAPI document nearest the top. Beside it may stand others that only hold parts."""
    for depth in sorted({name.count("/") for name in documents}):
        level = [name for name in documents if name.count("/") == depth and _has_paths(name, files[name])]
        usual = [name for name in level if posixpath.basename(name).startswith(("openapi.", "swagger."))]
        if len(found := usual or level) > 1:
            raise _refusal(f"has several specs: {listing(found)}. Keep one, or name it openapi.yaml")
        if found:
            return found[0]
    return None


def _has_paths(name: str, content: bytes) -> bool:
    try:
        source = decode(content)
        root = mapping(parse_value(source)) if _VERSION_FIELD.search(source) else {}
    except Refused as refusal:
        problem = refusal.problems[0]
        place = f"{shorten(name)!r}{f', line {problem.line}' if problem.line else ''}"
        raise Refused.because(problem.code, f"In the zip's {place}: {problem.message}") from None
    return bool(root.get("paths") and (root.get("openapi") or root.get("swagger")))


def _is_collection(content: bytes) -> bool:
    return b'"item"' in content and is_collection(mapping(parse_value(decode(content))))


def _text_of(files: dict[str, bytes], main: str, name: str) -> str | None:
    path = posixpath.normpath(posixpath.join(posixpath.dirname(main), name))
    if _LEADS_OUT.match(path):
        raise Flaw("is outside the zip")
    if path not in files:
        raise Flaw("is no file in the zip")
    return None if path == main else decode(files[path])


def _refusal(fault: str) -> Refused:
    return Refused.because("not-a-spec", f"This zip {fault}.")
