"""Clears all that a page has left in its tab, so that the next page finds none of it."""

import asyncio

from truepage.rendering.browser.devtools import ProtocolError
from truepage.rendering.browser.tab import Tab

WIPE_LIMIT = 2
_CLEAR_WINDOW = "sessionStorage.clear(); localStorage.clear(); name = ''; origin"
_IS_EMPTY = """Promise.all([
  indexedDB.databases(),
  self.caches?.keys(),
  navigator.storage?.getDirectory().then(folder => Array.fromAsync(folder.keys())),
]).then(lists => lists.every(list => !list?.length))"""


async def wipe(tab: Tab) -> bool:
    """Returns False if something may be left. The tab must then be closed."""
    if not tab.pages:
        return tab.wipeable
    try:
        async with asyncio.timeout(WIPE_LIMIT):
            # A redirect or a download commits nothing, and can leave only cookies.
            if tab.committed.is_set() and not await _leave_and_clear(tab):
                return False
            await tab.session.call("Network.clearBrowserCookies")
    except (ProtocolError, TimeoutError):
        return False
    tab.proxy.failures.clear()
    return tab.wipeable


async def _leave_and_clear(tab: Tab) -> bool:
    """Leaves the page first, so that nothing of it is running when its state is cleared."""
    page = tab.session
    tab.committed.clear()
    page.tell("Emulation.setScriptExecutionDisabled", value=True)  # No `unload` handler may run.
    # A worker would run on for a while after its page. One that has ended can't say what it has stored.
    storage = await asyncio.gather(*(worker.ask("leave") for worker in tab.workers))
    keys = await tab.frames.clear_web_storage(page)
    frames_are_complete = tab.frames.is_complete
    storage.append(await page.ask("leave"))
    if "unreadable" in storage or not frames_are_complete:
        return False
    await tab.committed.wait()
    tab.forget_workers()
    page.tell("Emulation.setScriptExecutionDisabled", value=False)
    cleared, *_ = await asyncio.gather(
        page.call("Runtime.evaluate", expression=_CLEAR_WINDOW),
        page.call("Storage.clearDataForOrigin", origin=tab.origin, storageTypes="all"),
        *(page.call("Storage.clearDataForStorageKey", storageKey=key, storageTypes="all") for key in keys),
        page.call("Page.resetNavigationHistory"),
    )
    if cleared["result"].get("value") != tab.origin:
        return False
    # A write that was still on its way may have arrived after the clearing.
    return "used" not in storage or await page.run_script("Runtime.evaluate", expression=_IS_EMPTY, awaitPromise=True)
