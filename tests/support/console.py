"""Uses the console in a browser, as a person would."""

import asyncio
import re
from contextlib import contextmanager

from playwright.async_api import expect

from support import edges
from support.authority import Authority
from support.ports import free_port, until

expect.set_options(timeout=60_000)

# Something is cut off if it reaches past the window, or if a box hides part of its own width.
_CLIPPED = """() => [...document.querySelectorAll("body *:not(svg *, option, .skip)")]
  .filter((one) => {
    const box = one.getBoundingClientRect();
    const hides = getComputedStyle(one).overflowX !== "visible" && !one.matches("input, select, svg, progress");
    const isOutside = box.left < 0 || box.right > innerWidth + 1;
    return box.width && (isOutside || (hides && one.scrollWidth > one.clientWidth + 1));
  })
  .map((one) => one.outerHTML.slice(0, 200))"""


def console(service, path="/"):
    return f"http://127.0.0.1:{service.admin_port}{path}"


async def sign_in(tab, service):
    await tab.goto(until(lambda: re.search(r"Console: (\S+)", service.log))[1])


async def visit(tab, view):
    await tab.get_by_role("navigation", name="Views").get_by_role("link", name=view).click()
    await expect(tab.get_by_role("heading", level=1)).to_have_text(view)


async def press(tab, name):
    await tab.get_by_role("button", name=name, exact=True).click()


async def refresh(tab):
    """Has Live's next refresh come at once. The tab's clock must have been installed."""
    async with tab.expect_response(lambda reply: "x-live" in reply.request.headers):
        await tab.clock.fast_forward(4000)


async def reload_until(tab, part, pattern):
    """Waits for a figure without waiting for Live's next refresh."""
    async with asyncio.timeout(60):
        while not re.search(pattern, " ".join(await part.all_text_contents())):
            await asyncio.sleep(0.2)
            await tab.reload()


async def clipped(tab):
    """The elements that are cut off at the window's present width."""
    return await tab.evaluate(_CLIPPED)


@contextmanager
def tls_proxy(folder, services):
    """Yields the URL of an nginx that passes requests to each service's admin port in turn."""
    Authority(folder).server()
    port, nodes = free_port(), "".join(f"server 127.0.0.1:{one.admin_port};" for one in services)
    server = f"""upstream nodes {{ {nodes} }}
        server {{
            listen 127.0.0.1:{port} ssl;
            ssl_certificate {folder}/server.pem;
            ssl_certificate_key {folder}/server.key;
            location / {{
                proxy_pass http://nodes;
                proxy_set_header Host $http_host;
                proxy_set_header X-Forwarded-Proto https;
                add_header X-Node $upstream_addr always;
            }}
        }}"""
    with edges._nginx(folder, port, server):
        yield f"https://127.0.0.1:{port}"
