"""Who is signed in. It is all in the store, under digests, so every worker and replica agrees."""

import hmac
import secrets
from dataclasses import dataclass

from ravensport.gateway.services import Services
from ravensport.store.records import digest_of


@dataclass(frozen=True)
class Passes:
    """Random values that stand for the admin token for a while, and only until that changes."""

    kind: str
    seconds: int

    async def issue(self, services: Services) -> str:
        value = secrets.token_urlsafe(32)
        await services.encrypted.change(
            self._label(value), lambda _: services.admin_token.digest, self.seconds
        )
        return value

    async def holds(self, services: Services, value: str) -> bool:
        return bool(value) and await services.encrypted.get(self._label(value)) == services.admin_token.digest

    async def end(self, services: Services, value: str) -> bool:
        """Whether it held until now. Of several who end it at once, that is so for one."""
        # Reading first, so that a stranger cannot cause a write.
        return await self.holds(services, value) and bool(await services.encrypted.take(self._label(value)))

    def _label(self, value: str) -> str:
        return f"console:{self.kind}:{digest_of(value)}"


SESSIONS = Passes("session", 12 * 3600)
LINKS = Passes("link", 3600)

SESSION_COOKIE = "ravensport_session"


def csrf_token(session: str) -> str:
    return hmac.new(session.encode(), b"csrf", "sha256").hexdigest()
