"""Parses the kinds of value that settings take."""

import re
import ssl
import zoneinfo
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import ada_url
from pydantic import AfterValidator, BeforeValidator, PlainValidator, SecretStr

Device = Literal["desktop", "mobile"]

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_BYTES = {"tb": 10**12, "gb": 10**9, "mb": 10**6, "kb": 10**3, "b": 1, "gib": 2**30, "mib": 2**20, "kib": 2**10}
_QUANTITY = re.compile(r"\s*(\d{1,15}(?:\.\d+)?)\s*([a-zA-Z]+)\s*")
_LONGEST = 3650 * 86400
# A rejected reload's message reaches the admin API and the console.
_PASSWORD_OR_QUERY = re.compile(r"(?<=\?).+|(?<=:)(?!//).*(?=@)", re.DOTALL)
_CA_FILE_BYTES = 5_000_000

PEM_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


class HostPort(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def reachable(self) -> "HostPort":
        """Returns the address to connect to when something listens on this one."""
        return self._replace(host={"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host))


def _duration(value: object) -> float:
    found = _QUANTITY.fullmatch(str(value))
    if not found or found[2] not in _SECONDS:
        raise ValueError(f"{value!r} is not a duration; write a number and a unit, such as 300ms, 30s, 10m, 48h or 7d")
    seconds = float(found[1]) * _SECONDS[found[2]]
    if seconds > _LONGEST:
        raise ValueError("must be at most 3650d")
    return seconds


def _above_zero(seconds: float) -> float:
    if not seconds:
        raise ValueError("must be longer than zero")
    return seconds


def spell_duration(seconds: float) -> str:
    """Returns the shortest exact form of a duration, as a user would write it."""
    for unit, length in _SECONDS.items():
        if seconds >= length and seconds % length == 0:
            return f"{seconds // length:.0f}{unit}"
    return f"{seconds:g}s" if seconds > 1 else f"{seconds * 1000:g}ms"


def is_postgres(store: str) -> bool:
    """The `store` setting is either a folder or a PostgreSQL URL."""
    return "://" in store


def _size(value: object) -> int:
    if str(value).isdecimal():
        return int(str(value))
    found = _QUANTITY.fullmatch(str(value))
    if not found or found[2].lower() not in _BYTES:
        raise ValueError(f"{value!r} is not a size; write a number and a unit, such as 500MB or 2GB")
    return int(float(found[1]) * _BYTES[found[2].lower()])


def host_port(value: object) -> HostPort:
    found = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):(\d{1,5})", str(value).strip())
    if not found or not 0 < int(found[3]) < 65536:
        raise ValueError(f"{value!r} is not host:port, such as 127.0.0.1:3000")
    return HostPort(found[1] or found[2], int(found[3]))


def _parsed(value: str) -> ada_url.URL:
    if ada_url.check_url(value) and (url := ada_url.URL(value)).protocol in ("http:", "https:"):
        if url.username or url.password:
            raise ValueError("must not hold a user name or password; send them with origin.hosts.<origin>.headers")
        return url
    shown = _PASSWORD_OR_QUERY.sub("…", value)
    raise ValueError(f"{shown!r} is not an http(s) URL; write it with its scheme, such as https://www.example.com")


def _origin(value: str) -> str:
    url = _parsed(value)
    if "*" in url.host:
        raise ValueError(f"{url.origin!r} holds a wildcard; list each origin")
    if url.pathname != "/" or url.search:
        raise ValueError(f"must be an origin, with no path or query; write {url.origin}")
    return url.origin


def _pattern(value: object) -> re.Pattern[str]:
    if not isinstance(value, str):
        raise ValueError("must be a regular expression in quotes, such as '^/product/'")
    try:
        return re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{value!r} is not a regular expression: {error}") from None


def _matching(pattern: str, advice: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(advice)
        return value

    return AfterValidator(check)


def _secret(value: object) -> SecretStr:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("must be text; put it in quotes")
    if not re.fullmatch(r"[ -~]+", text := str(value).strip()):
        raise ValueError("must be one line of ASCII, and not empty")
    return SecretStr(text)


def _path_secret(secret: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[A-Za-z0-9_-]{16,256}", secret.get_secret_value()):
        raise ValueError("must be 16 to 256 letters, digits, - and _; `openssl rand -hex 16` makes one")
    return secret


def _index_now_key(key: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[A-Za-z0-9-]{8,128}", key.get_secret_value()):
        raise ValueError("must be 8 to 128 letters, digits or dashes; `openssl rand -hex 16` makes one")
    return key


def _certificates(value: str) -> str:
    """Keeps only the certificates, because a PEM file may hold a private key too."""
    if "-----BEGIN" not in value:
        try:
            with Path(value).open(encoding="ascii", errors="replace") as file:
                value = file.read(_CA_FILE_BYTES)
        except OSError as error:
            raise ValueError(f"names a file that cannot be read: {error.strerror}") from None
    if not (found := "\n".join(PEM_CERTIFICATE.findall(value))):
        raise ValueError("holds no certificate; it must be in PEM form, with a -----BEGIN CERTIFICATE----- line")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=found)
    except (ssl.SSLError, TypeError):
        raise ValueError("holds a damaged certificate; export it again in PEM form") from None
    return found


def _timezone(value: str) -> str:
    if value != "UTC" and value not in zoneinfo.available_timezones():
        raise ValueError(f"{value!r} is not an IANA time zone, such as Europe/Paris")
    return value


_TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"

Wait = Annotated[float, BeforeValidator(lambda value: _duration("0s" if value == 0 else value))]
"""A duration that may be zero."""
Duration = Annotated[Wait, AfterValidator(_above_zero)]
Size = Annotated[int, BeforeValidator(_size)]
Endpoint = Annotated[HostPort, PlainValidator(host_port)]
Origin = Annotated[str, AfterValidator(_origin)]
WebUrl = Annotated[str, AfterValidator(lambda value: _parsed(value).href)]
Pattern = Annotated[re.Pattern[str], PlainValidator(_pattern)]
Secret = Annotated[SecretStr, PlainValidator(_secret)]
PathSecret = Annotated[Secret, AfterValidator(_path_secret)]
"""A secret that is sent as a part of a URL's path."""
IndexNowKey = Annotated[Secret, AfterValidator(_index_now_key)]
Certificates = Annotated[str, AfterValidator(_certificates)]
"""Certificates are written as a file's path or as PEM text, and kept as PEM text."""
FieldName = Annotated[str, _matching(_TOKEN, "must be a name without spaces or separators, such as X-Let-In")]
Label = Annotated[str, _matching(r"[A-Za-z0-9][\w.-]{0,63}", "must be a short word of letters, digits, - . and _")]
Locale = Annotated[str, _matching(r"[a-zA-Z]{2,3}(-[a-zA-Z0-9]{2,8})*", "must be a language tag, such as en-US")]
Timezone = Annotated[str, AfterValidator(_timezone)]
