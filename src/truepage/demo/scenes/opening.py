"""What is running, and filling the store."""

import asyncio
import time

from truepage.demo.stage import Stage
from truepage.errors import UserError

_LOOK_EVERY = 0.1


async def introduce(stage: Stage) -> None:
    stage.terminal.heading("A shop drawn by JavaScript, with truepage in front of it")
    stage.terminal.say(f"The shop   {stage.shop.url}")
    stage.terminal.say(f"truepage   {stage.crawler_url}")


async def render_the_sitemap(stage: Stage) -> None:
    stage.terminal.heading("Rendering the shop's sitemap in Chromium")
    began, devices = time.monotonic(), stage.settings.devices
    walk = await stage.read_sitemap()
    if walk["errors"]:
        raise UserError(f"cannot read the shop's sitemap: {walk['errors'][0]}")
    wanted = walk["urls"] * len(devices)
    with stage.terminal.progress(wanted) as show:
        copies = 0
        while copies < wanted:
            await asyncio.sleep(_LOOK_EVERY)
            now = await stage.admin("GET", "overview")
            show(copies := now["copies"])
            if problem := next((node["problem"] for node in now["nodes"] if node["problem"]), None):
                raise UserError(f"the service cannot render: {problem}")
            if copies < wanted and not (now["queue"]["due"] or now["queue"]["leased"]):
                raise UserError(f"only {copies} of the shop's {wanted} renders succeeded; the log above says why")
    seconds = time.monotonic() - began
    stage.terminal.say(f"{walk['urls']} pages, for {' and '.join(devices)}: {copies} copies in {seconds:.1f} s")
