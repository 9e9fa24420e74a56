"""A route's credentials onto a request, and out of whatever comes back."""

import base64
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from ravensport.model.exchange import media
from ravensport.model.exchange.bodies import JsonBody
from ravensport.model.exchange.encoding import Pairs, escape, join_pairs, with_pair
from ravensport.model.exchange.redaction import REDACTED, Redactor, Secret
from ravensport.model.exchange.request import CallRefused, Request
from ravensport.model.routes.credentials import (
    Basic,
    Bearer,
    Cookie,
    Credential,
    Header,
    OAuth2,
    TokenCredential,
)
from ravensport.model.routes.grants import Grant
from ravensport.model.routes.model import Route

# What APIs that take their key as the user name ask for as a password.
_DUMMY_PASSWORD = re.compile(
    r"(?i)(.?)\1*|x-oauth-basic|api[-_]?(token|key)|token|none|null|unused|blank|empty|dummy|any(thing)?"
)
_KEY = re.compile(r"(?=.*\d)[\w+/=-]{20,}")
_MIN_KEY_LENGTH = 16


def sign(request: Request, route: Route, *, masked: bool = False) -> Request:
    """The request as it goes out. What the route sets replaces whatever the request had there."""
    headers = {name.lower(): (name, value) for name, value in (*request.headers, *route.headers.items())}
    path, query, body = request.path, request.query, request.body
    cookies = []
    for credential in _first_of_each_slot(route):
        secret = REDACTED if masked else _wire_secret(credential)
        if isinstance(credential, Bearer | Basic | TokenCredential):
            headers["authorization"] = (
                "Authorization",
                f"{'Basic' if isinstance(credential, Basic) else 'Bearer'} {secret}",
            )
        elif isinstance(credential, Header):
            headers[credential.name.lower()] = (credential.name, credential.prefix + secret)
        elif isinstance(credential, Cookie):
            cookies.append(f"{credential.name}={secret}")
        elif credential.kind == "query":
            path, query = _with_parameter(path, query, credential.name, secret)
        elif request.is_write:
            body = (body or JsonBody(media.JSON, {})).with_field(credential.name, secret)
            if body is None:
                raise CallRefused(
                    "This route's credential goes in the body, so the body must be an object or a form."
                )
    if cookies:
        headers["cookie"] = ("Cookie", "; ".join([*headers.get("cookie", ())[1:], *cookies]))
    if body:
        headers["content-type"] = ("Content-Type", body.content_type)
    return Request(request.method, path, query, tuple(headers.values()), body)


def redactor_for(route: Route) -> Redactor:
    return Redactor(secrets_of(() if route.lacks_secrets else route.credentials))


def secrets_of_grant(grant: Grant | None) -> list[Secret]:
    return [Secret(token, "Bearer") for token in grant.tokens] if grant else []


def secrets_of(credentials: Iterable[Credential]) -> list[Secret]:
    return [secret for credential in credentials for secret in _secrets(credential)]


def _first_of_each_slot(route: Route) -> list[Credential]:
    first: dict[object, Credential] = {}
    for credential in route.credentials:
        first.setdefault(credential.slot, credential)
    return list(first.values())


def _with_parameter(path: str, query: Pairs, name: str, secret: str) -> tuple[str, Pairs]:
    """A path may carry a query that has to stay as it was written."""
    query = with_pair(query, name, secret)
    path, _, written = path.partition("?")
    if not written:
        return path, query
    kept = [pair for pair in written.split("&") if pair.partition("=")[0].lower() != escape(name).lower()]
    return f"{path}?{'&'.join([*kept, join_pairs(query)])}", ()


def _wire_secret(credential: Credential) -> str:
    if isinstance(credential, TokenCredential):
        raise CallRefused("This route's credential has no access token yet.")
    return (
        base64.b64encode(_pair(credential).encode()).decode()
        if isinstance(credential, Basic)
        else credential.revealed()
    )


def _pair(credential: Basic) -> str:
    return f"{credential.revealed('username')}:{credential.revealed()}"


def _secret_parts(credential: Basic) -> list[str]:
    """Answers are full of an account's name, so that is hidden only where it is the key itself."""
    username, password = credential.revealed("username"), credential.revealed()
    if _DUMMY_PASSWORD.fullmatch(password):
        return [username]
    # Some APIs take any password beside the key.
    if _KEY.fullmatch(username) and len(password) < _MIN_KEY_LENGTH:
        return [username, password]
    return [password]


def _secrets(credential: Credential) -> Iterator[Secret]:
    if isinstance(credential, TokenCredential):
        # Its tokens are the grant's. A service account's key never leaves the gateway.
        if isinstance(credential, OAuth2) and credential.client_secret:
            yield Secret(credential.revealed("client_secret"), "client_secret")
        return
    secret = _wire_secret(credential)
    if isinstance(credential, Basic):
        yield from (Secret(secret, "Basic"), Secret(secret.rstrip("="), "Basic"), Secret(_pair(credential)))
        yield from (Secret(part) for part in _secret_parts(credential))
    elif isinstance(credential, Bearer):
        yield Secret(secret, "Bearer")
    elif isinstance(credential, Header):
        yield Secret(secret, credential.prefix.strip() or credential.name)
        # With "Token abc…" stored whole, an upstream may well echo only the token.
        yield Secret(secret.rpartition(" ")[2])
    elif isinstance(credential, Cookie):
        # Servers unquote a cookie before anything can echo it.
        yield from (Secret(form, credential.name) for form in (secret, unquote(secret.strip('"'))))
    else:
        yield Secret(secret, credential.name)
