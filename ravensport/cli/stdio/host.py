"""The environment as the host of an explorer."""

import json
import logging
import os
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urljoin

from ravensport.cli.stdio.settings import ExplorerSettings, auth_suffix
from ravensport.cli.stdio.spec_cache import SpecCache
from ravensport.model.exchange.encoding import as_json
from ravensport.model.exchange.redaction import Redactor, Secret
from ravensport.model.exchange.request import CallRefused
from ravensport.model.routes.model import Route
from ravensport.model.routes.target import Target
from ravensport.model.stored_spec import SpecStatus
from ravensport.specs.explorer.auth import credential_for
from ravensport.specs.explorer.index import SpecIndex
from ravensport.specs.explorer.tools import JOURNAL_ENTRIES
from ravensport.upstream.sender import Sender

logger = logging.getLogger(__name__)

# Any other header may be a secret. These are not, and their values would match ordinary text.
_PLAIN_HEADER = re.compile(
    r"accept.*|user-agent|prefer|cache-control|.*(version|language|locale|tenant|region)(-id)?"
)


class EnvironmentHost:
    permanent_source = "environment"

    def __init__(self, settings: ExplorerSettings, sender: Sender) -> None:
        self._settings = settings
        self._session: dict[str, str] = {}
        self._origin = ""
        secrets = {
            name: value for name, value in settings.headers.items() if not _PLAIN_HEADER.fullmatch(name)
        }
        self.redactor = Redactor(
            Secret(form, name)
            for name, value in (secrets | settings.auth).items()
            for form in (value, value.rpartition(" ")[2])
        )
        self.cache = SpecCache(
            settings, sender, self._target(settings.base_url) if settings.base_url else None
        )
        self._index: SpecIndex | None = None

    async def spec(self, *, refresh: bool = False) -> tuple[SpecIndex, SpecStatus]:
        self._index, status = await self.cache.open(refresh=refresh)
        return self._index, status

    @property
    def target(self) -> Target:
        assert self._index
        settings, spec = self._settings, self._index.spec
        try:
            # A relative server is relative to where the spec was fetched.
            target = self._target(
                settings.base_url or urljoin(settings.source, next(iter(spec.servers), "") or "/")
            )
        except ValueError:
            raise CallRefused("The spec gives no usable server address. Set OPENAPI_BASE_URL.") from None
        # A refreshed spec may name another server, for which the kept credentials were not given.
        if self._origin != str(target.origin):
            self._origin, self._session = str(target.origin), {}
        given = (
            (scheme, settings.auth.get(auth_suffix(name))) for name, scheme in spec.security_schemes.items()
        )
        credentials = [credential_for(scheme, value) for scheme, value in given if value]
        return target.with_credentials(credentials)

    def how_to_supply(self, schemes: list[str]) -> str:
        variables = (
            " or ".join(f"OPENAPI_AUTH_{auth_suffix(name)}" for name in schemes) or "OPENAPI_AUTH_<SCHEME>"
        )
        return f"A permanent one goes in {variables}."

    async def credentials(self) -> dict[str, str]:
        return self._session

    async def change_credentials(self, change: Callable[[dict[str, str]], dict[str, str]]) -> dict[str, str]:
        self._session = change(self._session)
        return self._session

    async def journal(self) -> list[dict[str, Any]]:
        entries = []
        with suppress(OSError), self._settings.journal.open("rb") as file:
            for line in deque(file, JOURNAL_ENTRIES):
                with suppress(ValueError):
                    entries.append(json.loads(line))
        return entries

    async def note(self, entry: dict[str, Any]) -> None:
        path = self._settings.journal
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(as_json(entry).encode() + b"\n")
        except OSError as error:
            logger.warning("A call is missing from the journal %s: %s.", path, error.strerror)

    def _target(self, base_url: str) -> Target:
        settings = self._settings
        # Whoever writes an http address into their own client's configuration has chosen it.
        route = Route(
            base_url=base_url, timeout_s=settings.timeout_seconds, allow_http=bool(settings.base_url)
        )
        return replace(route.target, headers=settings.headers, redactor=self.redactor)
