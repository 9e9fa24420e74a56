"""The kinds of credential. A secret is None where it was left out, to keep the stored one."""

import hashlib
import json
import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from ravensport.model.documents.models import Strict
from ravensport.model.exchange.encoding import HEADER_NAME, escape
from ravensport.model.exchange.slots import Slot
from ravensport.model.routes.providers import PRESETS, Endpoints


def _plain_secret(value: Any) -> Any:
    if isinstance(value, dict) and "private_key" in value:
        return json.dumps(value)
    if isinstance(value, dict):
        raise ValueError("Give the secret itself. Only routes.toml can read one from { env } or { file }.")
    if not isinstance(value, str | SecretStr | None):
        raise ValueError("A secret is a string. Put it in quotes.")
    return value


def _one_scope(scope: str) -> str:
    if not re.fullmatch("[!-~]+", scope):
        raise ValueError('Write one scope a string, in ASCII: ["read", "write"].')
    return scope


Secret = Annotated[SecretStr | None, Field(strict=False), BeforeValidator(_plain_secret)]
Token = Annotated[str, Field(pattern=f"^{HEADER_NAME.pattern}$")]


class _Credential(Strict):
    secret_fields: ClassVar[tuple[str, ...]] = ("secret",)

    id: str | None = Field(
        None,
        pattern="^[A-Za-z0-9_-]{1,64}$",
        description="As GET shows it. The credential with this id keeps its secret under a new name or kind.",
    )
    kind: str
    scheme: str | None = Field(None, description="The OpenAPI security scheme that this satisfies.")

    @property
    def slot(self) -> Slot:
        return Slot("header", "authorization")

    @property
    def default_id(self) -> str:
        """From where it goes, so that only a credential that has moved needs its id stored."""
        return hashlib.sha256(json.dumps([self.kind, self.slot, self.scheme]).encode()).hexdigest()[:8]

    @property
    def identity(self) -> str:
        return self.id or self.default_id

    def revealed(self, field: str = "secret") -> str:
        secret: SecretStr = getattr(self, field)
        return secret.get_secret_value()

    @property
    def required_secrets(self) -> tuple[str, ...]:
        return self.secret_fields

    @property
    def recipient(self) -> object:
        """Who is sent its secret, apart from the route's own origin."""
        return None


class _WithSecret(_Credential):
    secret: Secret = None


class Bearer(_WithSecret):
    kind: Literal["bearer"]


class Basic(_WithSecret):
    secret_fields: ClassVar[tuple[str, ...]] = ("username", "secret")

    kind: Literal["basic"]
    username: Secret = None


class Header(_WithSecret):
    kind: Literal["header"]
    name: Token
    prefix: str = Field("", pattern="^[ -~]*$", description="Sent before the secret, such as 'token '.")

    @property
    def slot(self) -> Slot:
        return Slot("header", self.name.lower())


class Cookie(_WithSecret):
    kind: Literal["cookie"]
    name: Token

    @property
    def slot(self) -> Slot:
        return Slot("cookie", self.name.lower())


class Parameter(_WithSecret):
    kind: Literal["query", "body"]
    name: str = Field(min_length=1)

    @property
    def slot(self) -> Slot:
        return Slot(self.kind, self.name.lower())


class _FetchesTokens(_Credential):
    scopes: list[Annotated[str, AfterValidator(_one_scope)]] = []

    @property
    def needs_person(self) -> bool:
        return False

    @property
    def scope(self) -> str:
        return " ".join(self.scopes)


class OAuth2(_FetchesTokens):
    secret_fields: ClassVar[tuple[str, ...]] = ("client_secret",)

    kind: Literal["oauth2"]
    grant: Literal["client_credentials", "authorization_code", "device_code"]
    client_id: str = Field(pattern="^[ -~]+$")
    client_secret: Secret = Field(None, description="A public client has none.")
    client_auth: Literal["basic", "body"] | None = Field(None, description="Where the secret goes.")
    provider: Literal["google", "github", "microsoft"] | None = None
    tenant: str | None = Field(
        None, pattern=r"^[A-Za-z0-9][A-Za-z0-9.-]*$", description="Microsoft's; common by default."
    )
    issuer: str | None = Field(None, description="Whose discovery document names the endpoints.")
    token_url: str | None = None
    authorization_url: str | None = None
    device_authorization_url: str | None = None
    revocation_url: str | None = None
    redirect_uri: str | None = Field(None, description="The gateway's /oauth/callback by default.")
    params: dict[str, str] = Field(
        {}, description="Extra parameters of the grant's first request, such as audience."
    )

    @property
    def needs_person(self) -> bool:
        return self.grant != "client_credentials"

    @property
    def required_secrets(self) -> tuple[str, ...]:
        return () if self.needs_person else self.secret_fields

    @property
    def recipient(self) -> object:
        return (
            self.provider,
            self.tenant,
            self.issuer,
            self.token_url,
            self.device_authorization_url,
            self.revocation_url,
        )

    @property
    def client(self) -> object:
        return self.client_id, self.recipient

    @property
    def scope(self) -> str:
        added = PRESETS[self.provider].user_scopes if self.provider and self.needs_person else ()
        return " ".join(dict.fromkeys([*self.scopes, *added]))

    @property
    def authorization_params(self) -> dict[str, str]:
        preset = PRESETS[self.provider].authorization_params if self.provider else {}
        # OpenID Connect ignores offline_access without a prompt for consent.
        consent = {"prompt": "consent"} if not self.provider and "offline_access" in self.scopes else {}
        return {name: value for name, value in (preset | consent | self.params).items() if value}

    def endpoints_over(self, discovered: Endpoints | None) -> Endpoints:
        base = PRESETS[self.provider].endpoints if self.provider else discovered or Endpoints()
        if self.provider and self.token_url:
            # A self-hosted or national instance, whose secrets the public one must never be sent.
            base = Endpoints(client_auth=base.client_auth)
        blanks = {"tenant": self.tenant or "common", "client_id": escape(self.client_id)}
        known = {
            name: value.format(**blanks) if value and self.provider else value
            for name, value in vars(base).items()
        }
        return Endpoints(**{name: getattr(self, name) or value for name, value in known.items()})


class GoogleServiceAccount(_FetchesTokens, _WithSecret):
    kind: Literal["google_service_account"]
    subject: str | None = Field(None, description="The user to act as, under domain-wide delegation.")

    @property
    def recipient(self) -> object:
        return "nobody: the key only signs"

    @property
    def key_file(self) -> dict[str, Any]:
        return {"token_uri": PRESETS["google"].endpoints.token_url, **json.loads(self.revealed())}


TokenCredential = OAuth2 | GoogleServiceAccount
Credential = Annotated[
    Bearer | Basic | Header | Cookie | Parameter | TokenCredential, Field(discriminator="kind")
]
SECRET_FIELDS = frozenset({"username", "secret", "client_secret"})
