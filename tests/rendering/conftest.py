import pytest
from support.site import Site

from truepage.config.settings import Settings
from truepage.model.routes import Router
from truepage.rendering.browser import command
from truepage.rendering.browser.renderer import ChromiumRenderer

BROWSERS = ["chromium-headless-shell", "chromium"]


def router_for(site, render=None, **settings):
    """The time-out is long enough that no render reaches it by bad luck."""
    return Router(Settings.model_validate({"sites": [site], "render": {"timeout": "60s"} | (render or {})} | settings))


def bind(renderer):
    async def render(site, path="/page", /, *, device="desktop", screenshot=False, **settings):
        origin = getattr(site, "url", site)
        router = router_for(origin, **settings)
        return await renderer.render(router, router.locate(origin + path), device, screenshot=screenshot)

    render.renderer = renderer
    return render


@pytest.fixture(scope="session")
async def shared_renderers():
    """One for each program, started when first needed."""
    started = {}

    async def get(program):
        program = command.find(program)
        if program not in started:
            started[program] = ChromiumRenderer(program)
            await started[program].start()
        return bind(started[program])

    yield get
    for renderer in started.values():
        await renderer.close()


@pytest.fixture(scope="session")
def rehost():
    """Like `host`, but it is always the same site. A new address would need a new tab, which costs more than a page."""
    site = Site()

    def replace_files(files):
        site.files, site.requests = dict(files), []
        return site

    yield replace_files
    site.close()


@pytest.fixture
async def render(shared_renderers):
    """render(site, path, **settings), by the preferred browser. Renders in a row with equal settings share a tab."""
    return await shared_renderers(None)


@pytest.fixture
async def both_browsers(shared_renderers):
    return [await shared_renderers(program) for program in BROWSERS]


@pytest.fixture(params=BROWSERS)
async def render_by_each(request, shared_renderers):
    return await shared_renderers(request.param)


@pytest.fixture
async def own_renderer():
    """For a test that harms its browser."""
    started = []

    async def start(program=None):
        started.append(renderer := ChromiumRenderer(program))
        await renderer.start()
        return bind(renderer)

    yield start
    for renderer in started:
        await renderer.close()
