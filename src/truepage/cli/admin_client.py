"""Calls the admin API of a running service."""

from pathlib import Path
from typing import Any

import uvloop

from truepage.cli.options import settings_for
from truepage.config.settings import Settings
from truepage.config.values import HostPort, host_port, is_postgres
from truepage.errors import UserError


class AdminClient:
    def __init__(self, config: Path | None, address: str | None) -> None:
        settings = settings_for(config)
        self._address = admin_address(settings, address).reachable()
        self._token = uvloop.run(admin_token(settings))

    def call(self, method: str, path: str, body: object = None, **query: str) -> Any:
        return uvloop.run(self._call(method, path, body, query))

    async def _call(self, method: str, path: str, body: object, query: dict[str, str]) -> Any:
        import aiohttp

        from truepage.origin.client import Unreachable, in_words

        headers = {"Authorization": f"Bearer {self._token}"}
        url, timeout = f"http://{self._address}/prerender_admin/{path}", aiohttp.ClientTimeout(connect=5)
        try:
            async with aiohttp.request(method, url, json=body, params=query, headers=headers, timeout=timeout) as reply:
                answer = await reply.json()
        except aiohttp.ContentTypeError:
            raise UserError(f"what answers at {self._address} is not truepage's admin port") from None
        except Unreachable as error:
            raise UserError(f"cannot reach {self._address}: {in_words(error)}; is `truepage serve` running?") from None
        if reply.status == 401:
            advice = "use the service's own folder or -c FILE, and --admin if its port differs"
            raise UserError(f"{self._address} refused the token; {advice}")
        if not reply.ok:
            raise UserError(answer.get("error", f"{self._address} answered {reply.status}"))
        return answer


def admin_address(settings: Settings, given: str | None) -> HostPort:
    try:
        return host_port(given) if given else settings.admin.listen
    except ValueError as error:
        raise UserError(f"--admin: {error}") from None


async def admin_token(settings: Settings) -> str:
    if settings.admin.token:
        return settings.admin.token.get_secret_value()
    from truepage.db import nodes
    from truepage.db.sqlite import FILE_NAME
    from truepage.db.store import Store

    location = settings.store.get_secret_value()
    try:
        if not is_postgres(location):
            Path(location, FILE_NAME).stat()
    except OSError as error:
        raise UserError(
            f"cannot read the admin token from the store in {location} ({error.strerror}); "
            "start `truepage serve` here first, or name its settings with -c FILE"
        ) from None
    async with Store.open(location, migrate=False) as store:
        if not await store.is_made():
            raise UserError("the store is empty; start `truepage serve` first")
        return await store.write(nodes.generated_token)
