"""Reads the HTML of a present or a past copy."""

from isal import isal_zlib

from truepage.db.json_values import id_list
from truepage.db.session import Session

_GZIP_WINDOW = 31


async def gzipped(session: Session, body: str) -> bytes | None:
    present = [data for _, data in await session.look_up("bodies", body)]
    return next(iter(present or await session.column(bytes, "past_body", hash=body)), None)


async def kept(session: Session, bodies: set[str]) -> set[str]:
    """Returns those of the bodies that can still be read."""
    return set(await session.column(str, "kept_bodies", hashes=id_list(bodies))) if bodies else set()


def length(zipped: bytes) -> int:
    """A gzip file ends with the length of its content."""
    return int.from_bytes(zipped[-4:], "little")


def start(zipped: bytes, most: int) -> str:
    return isal_zlib.decompressobj(_GZIP_WINDOW).decompress(zipped, most).decode(errors="replace")
