"""A PostgreSQL URL, as hosts write it for libpq and other drivers, in terms that asyncpg knows.

asyncpg would send any other option to the server as a setting. A server refuses it, and a pooler may drop it.
"""

import logging
import os
import re
import ssl
from dataclasses import dataclass

from sqlalchemy import URL

from ravensport.model.problems import did_you_mean, listing, shorten

logger = logging.getLogger(__name__)

_TLS_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")
_HONOURED = (
    *("sslmode", *_TLS_FILES, "sslpassword", "sslnegotiation", "gsslib"),
    *("ssl_min_protocol_version", "ssl_max_protocol_version"),
)
# The gateway has its own pool, and its own watch on a silent server.
_IGNORED = (
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"),
    *("fallback_application_name", "load_balance_hosts", "sslcompression", "uselibpqcompat"),
    *("pgbouncer", "connection_limit", "pool_timeout", "supa", "workaround"),
)
# With these values, an option demands nothing that asyncpg does not do.
_HARMLESS = {
    "channel_binding": ("disable", "prefer"),
    "gssencmode": ("disable", "prefer"),
    "gssdelegation": ("0",),
    "sslcertmode": ("allow",),
    "sslsni": ("1",),
    "requiressl": ("0",),
    "schema": ("public",),
}
_SSL_MODES = {
    ("ssl", "true"): "require",
    ("ssl", "require"): "require",
    ("ssl", "false"): "disable",
    ("requiressl", "1"): "require",
    ("sslmode", "no-verify"): "require",
}
_VARIABLES = {
    "sslmode": "PGSSLMODE",
    "sslrootcert": "PGSSLROOTCERT",
    "channel_binding": "PGCHANNELBINDING",
    "gssencmode": "PGGSSENCMODE",
    "require_auth": "PGREQUIREAUTH",
}
_FOR_THE_CLIENT = re.compile("(?i)ssl|tls|gss|require|channel|oauth|scram|hostaddr|protocol_version")
NAME_THE_CA = "Name the server's CA with sslrootcert=FILE"


class UnusableUrl(Exception):
    """The message names the cause and the cure, and holds no password."""


@dataclass(frozen=True, repr=False)
class DatabaseAddress:
    dsn: str
    connect_timeout_s: int | None


def address_of(url: URL) -> DatabaseAddress:
    if "@" in f"{url.host}{url.database}":
        raise UnusableUrl("it has a second @. In a password, write @ as %40.")
    options = {name: values[-1] for name, values in url.normalized_query.items() if name not in _IGNORED}
    for (name, value), mode in _SSL_MODES.items():
        if options.get(name) == value:
            del options[name]
            is_optional = options.get("sslmode") in ("disable", "allow", "prefer")
            options["sslmode"] = mode if is_optional else options.get("sslmode", mode)
    options = {name: os.environ[key] for name, key in _VARIABLES.items() if os.environ.get(key)} | options
    if options.get("channel_binding") == "require":
        _verify_instead_of_binding(options, url.host or options.get("host", "/"))
    _choose_roots(options)
    options = {name: value for name, value in options.items() if value not in _HARMLESS.get(name, ())}
    if schema := options.pop("schema", None):
        options["search_path"] = schema
    timeout = options.pop("connect_timeout", "0")
    if not re.fullmatch("-?[0-9]{1,9}", timeout):
        raise UnusableUrl("connect_timeout must be a whole number of seconds.")
    _check(options)
    dsn = url.set(drivername="postgresql", query=options).render_as_string(hide_password=False)
    return DatabaseAddress(dsn, max(int(timeout), 0) or None)


def _verify_instead_of_binding(options: dict[str, str], host: str) -> None:
    """Channel binding proves that nobody stands in between. asyncpg can prove that only by certificate."""
    if options.get("sslmode") == "disable" or host.startswith("/"):
        raise UnusableUrl(
            "channel_binding=require needs TLS, so a host name and no sslmode=disable. Mend one of them."
        )
    options.update(channel_binding="disable", sslmode="verify-full")
    logger.warning(
        "The PostgreSQL driver has no channel binding. For channel_binding=require, the server's certificate"
        " and name are verified instead. Write sslmode=verify-full in its place to end this warning."
    )


def _choose_roots(options: dict[str, str]) -> None:
    roots = options.get("sslrootcert")
    if roots:
        # asyncpg would leave the certificates unused.
        options.setdefault("sslmode", "verify-full" if roots == "system" else "verify-ca")
    is_full = options.get("sslmode") == "verify-full"
    if roots == "system" and not is_full:
        raise UnusableUrl(
            "anyone can get a certificate that sslrootcert=system trusts. Set sslmode=verify-full."
        )
    has_own_roots = os.path.exists(os.path.expanduser("~/.postgresql/root.crt"))  # noqa: PTH110, PTH111
    if roots == "system" or (is_full and not roots and not has_own_roots):
        if not (system := ssl.get_default_verify_paths().cafile):
            raise UnusableUrl(f"this system has no file of CA certificates. {NAME_THE_CA}.")
        options["sslrootcert"] = system


def _check(options: dict[str, str]) -> None:
    for name, value in options.items():
        if name in _HARMLESS:
            raise UnusableUrl(f"the driver supports {name} only as {listing(_HARMLESS[name])}. Change it.")
        if name not in _HONOURED and _FOR_THE_CLIENT.match(name):
            cure = did_you_mean(name, _HONOURED) or " Remove it, if you can do without it."
            raise UnusableUrl(f"the driver cannot honour the option '{shorten(name)}'.{cure}")
        # Not by its value, which may be a key that was pasted in place of its file.
        if name in _TLS_FILES and options.get("sslmode") != "disable" and not os.access(value, os.R_OK):
            raise UnusableUrl(f"the file that {name} names cannot be read. Check its path and permissions.")
