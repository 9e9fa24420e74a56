"""Follows `$ref`s, when they are needed. Nothing is ever fetched from the network."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from ravensport.model.documents.text import read_text
from ravensport.model.problems import Refused, shorten
from ravensport.model.stored_spec import MAX_SPEC_BYTES, too_large
from ravensport.specs.openapi.identifiers import resolve_identifiers
from ravensport.specs.openapi.model import Flaw
from ravensport.specs.openapi.parsing import mapping, parse_value, text

FILES = "x-ravensport-files"
"""Where the root document keeps the other files, so that one JSON value holds a whole spec."""
_UNREADABLE = "x-ravensport-unreadable"
"""Where it keeps why a file is not among them."""

_MAX_HOPS = 30
_HAS_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:|//")


class References:
    def __init__(
        self, root: dict[str, Any], file: Path | None = None, read: Callable[[str], str | None] | None = None
    ) -> None:
        """A spec can refer to files in the folder of its `file`, or to those that `read` has.

        That takes a path from the root's folder, and gives the text, or None for the root's own file.
        """
        self.root = root
        resolve_identifiers(root)
        self._text_of = partial(_text_beside, file.resolve()) if file else read
        self._targets: dict[str, Any] = {}
        self._unreadable = {name: text(reason) for name, reason in mapping(root.get(_UNREADABLE)).items()}
        self._bytes_left = MAX_SPEC_BYTES

    def resolve(self, node: Any) -> dict[str, Any]:
        """The object that a node stands for. Fields beside a `$ref` win over the target's."""
        node, seen = mapping(node), set[str]()
        while isinstance(reference := node.get("$ref"), str):
            if reference in seen:
                raise Flaw(f"the $ref {_shown(reference)} leads back to itself")
            if len(seen) == _MAX_HOPS:
                raise Flaw(f"the $ref {_shown(reference)} is in a chain of over {_MAX_HOPS}")
            seen.add(reference)
            target = mapping(self.target(reference))
            node = (
                target
                if len(node) == 1
                else target | {key: item for key, item in node.items() if key != "$ref"}
            )
        return mapping(node)

    def target(self, reference: str) -> Any:
        if reference not in self._targets:
            self._targets[reference] = self._look_up(reference)
        return self._targets[reference]

    def bundle(self) -> dict[str, Any]:
        """The root with every file that it reaches, so that it can be read where those files are not."""
        pending, seen = [self.root], {id(self.root)}
        while pending:
            for node in list(_objects(pending.pop())):
                if isinstance(reference := node.get("$ref"), str) and not reference.startswith("#"):
                    try:
                        document = self._document(reference.partition("#")[0])
                    except Flaw:
                        continue
                    if id(document) not in seen:
                        seen.add(id(document))
                        pending.append(document)
        return self.root

    def as_document(self) -> bytes:
        """The bundle as JSON."""
        whole = self.bundle() | ({_UNREADABLE: self._unreadable} if self._unreadable else {})
        if len(content := json.dumps(whole, separators=(",", ":")).encode()) > MAX_SPEC_BYTES:
            raise too_large()
        return content

    def _look_up(self, reference: str) -> Any:
        location, _, fragment = reference.partition("#")
        node = self._document(location)
        fragment = unquote(fragment)
        if fragment and not fragment.startswith("/"):
            node = self._named.get(f"#{fragment}")
        for step in fragment.split("/")[1:]:
            step = step.replace("~1", "/").replace("~0", "~")
            if isinstance(node, list) and step.isdecimal() and len(step) < 10 and int(step) < len(node):
                node = node[int(step)]
            else:
                node = mapping(node).get(step)
        if node is None:
            raise Flaw(f"the $ref {_shown(reference)} points to nothing")
        return node

    @cached_property
    def _named(self) -> dict[str, Any]:
        """The schemas that name themselves, by `$id` or `$anchor`."""
        named = {}
        for node in _objects(self.root):
            for keyword, prefix in (("$id", ""), ("$anchor", "#")):
                if isinstance(node.get(keyword), str):
                    named[prefix + node[keyword]] = node
        return named

    def _document(self, location: str) -> Any:
        if not location or location == self.root.get("$self"):
            return self.root
        name = posixpath.normpath(unquote(location).replace("\\", "/"))
        files = mapping(self.root.get(FILES))
        if name in files:
            return self.root if files[name] is True else files[name]
        if name not in self._unreadable:
            try:
                files[name] = self._read(location, name)
                self.root[FILES] = files
                return self._document(location)
            except Flaw as flaw:
                self._unreadable[name] = str(flaw)
        if location in self._named:
            return self._named[location]
        raise Flaw(f"the $ref {_shown(location)} {self._unreadable[name]}")

    def _read(self, location: str, name: str) -> Any:
        """The file's value, or True if it is the root's own file."""
        if _HAS_SCHEME.match(location):
            raise Flaw("is a URL, and none is ever fetched")
        if self._text_of is None:
            raise Flaw("is a file, and only a spec that is read from disk or from a zip can refer to one")
        try:
            if (source := self._text_of(name)) is None:
                return True
            if len(source) > self._bytes_left:
                raise too_large()
            value = parse_value(source)
        except (Refused, OSError, ValueError, RuntimeError) as error:
            raise Flaw(f"cannot be read: {str(error).rstrip('.')}") from None
        self._bytes_left -= len(source)
        for node in _objects(value):
            if isinstance(node.get("$ref"), str):
                node["$ref"] = _seen_from_root(node["$ref"], name)
        return value if isinstance(value, dict | list) else {}


def _text_beside(root_file: Path, name: str) -> str | None:
    path = (root_file.parent / name).resolve()
    if path == root_file:
        return None
    if not path.is_relative_to(root_file.parent):
        raise Flaw("is outside the spec's folder")
    if not path.is_file():
        raise Flaw("is no file in the spec's folder")
    return read_text(path, MAX_SPEC_BYTES, too_large())


def name_of(reference: str) -> str:
    """What a reference's target is called: the last step of its pointer, or its file's name."""
    location, _, fragment = reference.partition("#")
    step = fragment.rpartition("/")[2] or posixpath.splitext(posixpath.basename(location))[0]
    return text(unquote(step).replace("~1", "/").replace("~0", "~"))


def _seen_from_root(reference: str, file: str) -> str:
    location, mark, fragment = reference.partition("#")
    if _HAS_SCHEME.match(location):
        return reference
    path = posixpath.join(posixpath.dirname(quote(file)), location) if location else quote(file)
    return posixpath.normpath(path) + mark + fragment


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    """Every object within a value, once each, however many aliases lead to it."""
    pending, seen = [value], set()
    while pending:
        node = pending.pop()
        if isinstance(node, dict | list) and id(node) not in seen:
            seen.add(id(node))
            pending += node.values() if isinstance(node, dict) else node
            if isinstance(node, dict):
                yield node


def _shown(reference: str) -> str:
    return shorten(text(reference), 120)
