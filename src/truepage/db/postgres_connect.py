"""Connects by a URL that was written for libpq, whose parameters asyncpg knows only in part."""

from __future__ import annotations

import asyncio
import os
import re
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import asyncpg

from truepage.db.database import DiskFull, StoreUnavailable

CONNECT_SECONDS = 5

_NOT_A_URL = "the store's URL is not a valid postgresql:// URL; percent-encode its password"
_AUTHORITIES = "sslrootcert=FILE with your provider's CA certificate, or sslrootcert=system for a public CA"
# asyncpg doesn't expose its socket, so the server's end of the connection sends the probes.
_TCP_SETTINGS = {
    "keepalives_idle": "tcp_keepalives_idle",
    "keepalives_interval": "tcp_keepalives_interval",
    "keepalives_count": "tcp_keepalives_count",
    "tcp_user_timeout": "tcp_user_timeout",
}
_FIXED: dict[str, tuple[str, ...]] = {
    "gssdelegation": ("0",),
    "gssencmode": ("disable", "prefer"),
    "hostaddr": (),
    "load_balance_hosts": ("disable",),
    "max_protocol_version": ("3.0", "3.2", "latest"),
    "min_protocol_version": ("3.0",),
    "oauth_client_id": (),
    "oauth_client_secret": (),
    "oauth_issuer": (),
    "oauth_scope": (),
    "replication": ("0", "false", "no", "off"),
    "require_auth": (),
    "requirepeer": (),
    "requiressl": ("0",),
    "scram_client_key": (),
    "scram_server_key": (),
    "sslcertmode": ("allow",),
    "sslcompression": ("0",),
    "sslcrldir": (),
    "sslkeylogfile": (),
    "sslsni": ("1",),
}
"""The parameters that asyncpg lacks, each with the values that allow what it does anyway."""
_SET = "SELECT set_config(name, value, false) FROM unnest($1::text[], $2::text[]) AS setting (name, value)"


class Connector:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            self._parameters = dict(parse_qsl(parts.query, strict_parsing=True))
        except ValueError:
            raise StoreUnavailable(_NOT_A_URL) from None
        if parts.netloc.count("@") > 1:
            raise StoreUnavailable(_NOT_A_URL)
        self._base = url.partition("?")[0]
        self._server = self._base.partition("://")[2].rpartition("@")[2]
        # To libpq 0 means for ever, but nothing here may wait that long.
        self.timeout = self._take_number("connect_timeout") or CONNECT_SECONDS
        tcp = {setting: self._take_number(name) for name, setting in _TCP_SETTINGS.items()}
        if self._take_number("keepalives") == 0:
            tcp = {"tcp_user_timeout": tcp["tcp_user_timeout"]}
        self._tcp = {setting: str(value) for setting, value in tcp.items() if value}
        self._parameters.setdefault("application_name", self._parameters.pop("fallback_application_name", "truepage"))
        for name, honoured in _FIXED.items():
            if name in self._parameters and self._parameters.pop(name) not in honoured:
                advice = f"write {name}={honoured[0]}, or remove it" if honoured else "remove it"
                raise self._refusal(f"truepage can't honour {name} in the URL; {advice}")
        self._trusts_system = self._choose_tls()

    async def connect(self, settings: Mapping[str, str], **options: Any) -> asyncpg.Connection[Any]:
        """`settings` hold for the session, unless the URL has its own value for one."""
        try:
            async with asyncio.timeout(self.timeout):
                connection = await self._open(options)
                try:
                    # A pooler refuses these as start-up parameters.
                    wanted = {name: value for name, value in settings.items() if name not in self._parameters}
                    wanted |= self._tcp
                    await connection.execute(_SET, list(wanted), list(wanted.values()))
                except BaseException:
                    connection.terminate()
                    raise
        except TimeoutError:
            raise self._refusal(f"it did not answer within {self.timeout} s") from None
        except ssl.SSLCertVerificationError as error:
            advice = f"Connect by a name that it holds, and set {_AUTHORITIES}"
            raise self._refusal(f"its certificate was refused: {error.verify_message.rstrip('.')}. {advice}") from None
        except asyncpg.ClientConfigurationError as error:
            if str(error).startswith("root certificate file"):
                raise self._refusal(f"no CA is named to check its certificate; add {_AUTHORITIES}") from None
            raise self.unavailable(error) from None
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            # The ssl module doesn't say which file it means.
            for name in ("sslrootcert", "sslcert", "sslkey", "sslcrl"):
                if (path := self._parameters.get(name)) and not _is_readable(path):
                    raise self._refusal(f"cannot read {name}, {path}: {error.strerror}") from None
            raise self.unavailable(error) from None
        except (ValueError, OverflowError, IndexError):
            # Their text may quote a piece of the password.
            raise StoreUnavailable(_NOT_A_URL) from None
        except Exception as error:
            raise self.unavailable(error) from None
        return connection

    def unavailable(self, error: Exception) -> StoreUnavailable:
        if isinstance(error, StoreUnavailable):
            return error
        cause = str(error).partition("\n")[0] or "it did not answer in time"
        if isinstance(error, asyncpg.DuplicatePreparedStatementError | asyncpg.InvalidSQLStatementNameError):
            cause += "; connect directly, or through a pooler in session mode"
        return self._refusal(cause, DiskFull if isinstance(error, asyncpg.DiskFullError) else StoreUnavailable)

    def _refusal(self, cause: str, kind: type[StoreUnavailable] = StoreUnavailable) -> StoreUnavailable:
        return kind(f"cannot use PostgreSQL at {self._server}: {cause}")

    def _take_number(self, name: str) -> int | None:
        if (text := self._parameters.pop(name, None)) is None:
            return None
        if not re.fullmatch(r"-?[0-9]{1,9}", text):
            raise self._refusal(f"{name} must be a whole number")
        return max(0, int(text))

    def _choose_tls(self) -> bool:
        """Returns whether the system's authorities vouch for the server."""
        parameters = self._parameters
        if parameters.get("ssl") == "true":
            del parameters["ssl"]
            parameters.setdefault("sslmode", "require")
        mode = parameters.get("sslmode") or os.environ.get("PGSSLMODE")
        authority = parameters.get("sslrootcert") or os.environ.get("PGSSLROOTCERT")
        binding = parameters.pop("channel_binding", "prefer")
        if binding not in ("disable", "prefer", "require"):
            raise self._refusal("channel_binding must be disable, prefer or require")
        if binding == "require":
            if mode == "disable":
                raise self._refusal("channel_binding=require needs TLS; remove sslmode=disable")
            # asyncpg can't bind a channel. Checking the certificate and its name also keeps out a man in the middle.
            mode = parameters["sslmode"] = "verify-full"
            authority = authority or "system"
        if authority == "system":
            if mode not in (None, "verify-full"):
                raise self._refusal("sslrootcert=system needs sslmode=verify-full, as a public CA signs for anyone")
            parameters.pop("sslrootcert", None)
        return authority == "system"

    async def _open(self, options: dict[str, Any]) -> asyncpg.Connection[Any]:
        if self._trusts_system:
            options["ssl"] = await asyncio.to_thread(_system_tls, self._parameters)
        url = f"{self._base}?{urlencode(self._parameters)}"
        connection: asyncpg.Connection[Any] = await asyncpg.connect(url, timeout=self.timeout, **options)
        return connection


def _is_readable(path: str) -> bool:
    return os.access(path, os.R_OK) and Path(path).is_file()


def _system_tls(parameters: Mapping[str, str]) -> ssl.SSLContext:
    """asyncpg takes `system` for a file's name. Given a context, it leaves the other TLS parameters to its maker."""
    context = ssl.create_default_context()
    context.set_alpn_protocols(["postgresql"])
    if "sslcert" in parameters:
        context.load_cert_chain(parameters["sslcert"], parameters.get("sslkey"), parameters.get("sslpassword", ""))
    if "sslcrl" in parameters:
        context.load_verify_locations(parameters["sslcrl"])
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_CHAIN
    for name, bound in (("ssl_min_protocol_version", "minimum"), ("ssl_max_protocol_version", "maximum")):
        if name in parameters:
            if (version := ssl.TLSVersion.__members__.get(parameters[name].replace(".", "_"))) is None:
                raise asyncpg.ClientConfigurationError(f"{name} must be TLSv1.2 or TLSv1.3")
            setattr(context, f"{bound}_version", version)
    return context
