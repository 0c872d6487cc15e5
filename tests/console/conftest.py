import pytest
from playwright.async_api import async_playwright

from truepage.rendering.browser.command import find


@pytest.fixture(scope="package")
async def browser():
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=find(None))


@pytest.fixture
async def tab(browser):
    """It fails the test on a script error, a refused resource, or a request to another host."""
    # The certificate of the tests' TLS proxy is from an authority of their own.
    context, faults = await browser.new_context(ignore_https_errors=True), []
    tab = await context.new_page()
    tab.set_default_timeout(60_000)
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    tab.on("request", lambda request: "127.0.0.1" in request.url or faults.append(request.url))
    yield tab
    await context.close()
    assert faults == []
