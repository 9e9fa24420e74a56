"""Where an OAuth provider's endpoints are, and the presets for three of them."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ProviderEndpoints:
    token_url: str | None = None
    authorization_url: str | None = None
    device_authorization_url: str | None = None
    revocation_url: str | None = None
    client_auth: str = "basic"


@dataclass(frozen=True)
class ProviderPreset:
    endpoints: ProviderEndpoints
    authorization_params: dict[str, str] = field(default_factory=dict)
    user_scopes: tuple[str, ...] = ()
    """Added where a person signs in."""


_MICROSOFT = "https://login.microsoftonline.com/{tenant}/oauth2/v2.0"

PRESETS = {
    "google": ProviderPreset(
        ProviderEndpoints(
            token_url="https://oauth2.googleapis.com/token",
            authorization_url="https://accounts.google.com/o/oauth2/v2/auth",
            device_authorization_url="https://oauth2.googleapis.com/device/code",
            revocation_url="https://oauth2.googleapis.com/revoke",
            client_auth="body",
        ),
        # Google gives a refresh token only for offline access, and a second one only after fresh consent.
        authorization_params={"access_type": "offline", "prompt": "consent"},
    ),
    "github": ProviderPreset(
        ProviderEndpoints(
            token_url="https://github.com/login/oauth/access_token",
            authorization_url="https://github.com/login/oauth/authorize",
            device_authorization_url="https://github.com/login/device/code",
            revocation_url="https://api.github.com/applications/{client_id}/token",
            client_auth="body",
        )
    ),
    "microsoft": ProviderPreset(
        ProviderEndpoints(
            token_url=f"{_MICROSOFT}/token",
            authorization_url=f"{_MICROSOFT}/authorize",
            device_authorization_url=f"{_MICROSOFT}/devicecode",
            client_auth="body",
        ),
        user_scopes=("offline_access",),
    ),
}
