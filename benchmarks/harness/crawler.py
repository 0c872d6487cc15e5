"""Asking a server for a page as Googlebot does."""

from collections.abc import Mapping
from typing import NamedTuple

from isal import igzip
from yarl import URL

from benchmarks.harness.run import Run

HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
    "Accept-Encoding": "gzip",
}
_MOBILE = HEADERS | {
    "User-Agent": "Mozilla/5.0 (Linux; Android 6.0.1; Nexus 5X Build/MMB29P) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/140.0.0.0 Mobile Safari/537.36 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
}


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def gzipped(self) -> bool:
        return self.headers.get("Content-Encoding") == "gzip"

    @property
    def text(self) -> str:
        return (igzip.decompress(self.body) if self.gzipped else self.body).decode()

    @property
    def detail(self) -> str:
        return self.headers.get("Cache-Status", "").partition("detail=")[2]


async def crawl(run: Run, port: int, url: str, device: str = "desktop") -> Answer:
    target = URL(f"http://127.0.0.1:{port}/{url}", encoded=True)
    async with run.http.get(target, headers=_MOBILE if device == "mobile" else HEADERS, allow_redirects=False) as reply:
        return Answer(reply.status, reply.headers, await reply.read())
