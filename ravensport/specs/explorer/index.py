"""A spec made ready to explore. The slow part is done by `prepare`, which can run in another process."""

import io
import pickle
from collections import Counter
from functools import cached_property
from typing import Any

from ravensport.specs.explorer.endpoints import Endpoints
from ravensport.specs.explorer.groups import path_groups
from ravensport.specs.explorer.requests import CallableOperation
from ravensport.specs.explorer.search.index import SearchIndex
from ravensport.specs.explorer.views.catalog import SchemaUses, named_schemas
from ravensport.specs.openapi.model import Operation
from ravensport.specs.openapi.spec import Spec
from ravensport.specs.openapi.summary import unpack


class SpecIndex:
    def __init__(self, spec: Spec, search: SearchIndex, uses: SchemaUses) -> None:
        self.spec = spec
        self.search = search
        self.uses = uses
        self.schemas = named_schemas(spec)
        self.endpoints = Endpoints(spec)
        self.groups = path_groups(spec.operations)
        self._callable: dict[str, CallableOperation] = {}

    @classmethod
    def of(cls, spec: Spec) -> "SpecIndex":
        return cls(spec, *_indexes(spec))

    @classmethod
    def from_prepared(cls, prepared: bytes) -> "SpecIndex":
        root, search, uses = pickle.load(_InPieces(prepared))
        return cls(Spec(root), search, uses)

    @cached_property
    def tags(self) -> Counter[str]:
        return Counter(tag for operation in self.spec.operations for tag in operation.tags)

    def callable(self, operation: Operation) -> CallableOperation:
        if operation.key not in self._callable:
            self._callable[operation.key] = CallableOperation(self.spec, operation)
        return self._callable[operation.key]


def prepare(packed: bytes) -> bytes:
    """From a stored spec, what `SpecIndex.from_prepared` needs."""
    spec = unpack(packed)
    return pickle.dumps((spec.references.root, *_indexes(spec)), pickle.HIGHEST_PROTOCOL)


def _indexes(spec: Spec) -> tuple[SearchIndex, SchemaUses]:
    schemas = named_schemas(spec)
    return SearchIndex(spec, schemas), SchemaUses(spec, schemas)


class _InPieces(io.BytesIO):
    """Unpickling holds the interpreter. Reading each frame through Python lets other threads run."""

    def read(self, size: Any = -1) -> bytes:
        return super().read(size)
