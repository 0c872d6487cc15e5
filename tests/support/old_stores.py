"""What scripts/write_store_fixture.py and the test of its stores agree on."""

import hashlib
import itertools
import json
from importlib.resources import files
from pathlib import Path

from support.rig import html
from support.shop import armed
from truepage.checking.inputs import answers
from truepage.checking.inputs.asking import Reply
from truepage.checking.inputs.checker import InputChecker, store_check
from truepage.checking.inputs.parts import DataRequest
from truepage.checking.inputs.requests import Fetched
from truepage.checking.inputs.review import review
from truepage.model.structs import replace
from truepage.rendering.preparing import prepare
from truepage.rendering.results import store_render

FOLDER = Path(__file__).parent.parent / "fixtures/stores"
TOKEN = "a-fixtures-token"
NEW_PRICE = 22
OTHER_SITE = "https://other.test"
BLOG = "https://blog.test"
SETTINGS = armed()
SETTINGS["ingress"]["routes"].append(
    {"label": "kept", "pathPattern": "^/(raw|negative)", "onMiss": "origin", "rawCache": True, "negativeCache": True}
)


def migration_hashes():
    paths = sorted((files("truepage.db") / "migrations").iterdir(), key=lambda path: path.name)
    return {path.name: hashlib.sha256(path.read_text("utf-8").encode()).hexdigest() for path in paths}


class Blog:
    """A site with no rule, whose pages are checked by their inputs. It is the asker of those checks too."""

    def __init__(self, rig):
        self.posts = {n: {"title": f"Post {n}", "pinned": False} for n in (1, 2)}
        self.calls = 0
        self._rig = rig
        self._request_ids = (f"{rig.clock.now}/{n}" for n in itertools.count())
        rig.configure(**SETTINGS | {"sites": [BLOG]})

    def url(self, number):
        return f"{BLOG}/posts/{number}"

    def _reply(self, url):
        if "/api/" not in url:
            return "<div id=app></div><script src=/assets/main.4f8a2c1e.js></script>"
        return json.dumps(self.posts[int(url[-1])] | {"request": next(self._request_ids)})

    async def ask(self, router, request, validators, *, by_bytes=True):
        self.calls += 1
        text = self._reply(request.url)
        answer = (
            answers.of_data(200, text) if request.kind == "data" else answers.of_document(200, (), text, request.url)
        )
        return Reply(self._rig.clock.now, answer)

    async def render(self, number):
        rig, url, post = self._rig, self.url(number), self.posts[number]
        await rig.revalidate(url)
        rig.tick()
        job = await rig.claim()
        assert job.address.key == url
        fetched = tuple(
            Fetched(kind, DataRequest("GET", asked, {}), reply=self._reply(asked))
            for kind, asked in (("document", url), ("data", f"{BLOG}/api/posts/{number}"))
        )
        prepared = prepare(
            html(f"<h1>{post['title']}</h1>{'Pinned' * post['pinned']}", fetched=fetched), job, rig.router
        )
        reviewed = await rig.write(review, rig.router, job, prepared.capture)
        await rig.write(store_render, rig.router, job, replace(prepared, review=reviewed))

    async def check(self, number):
        rig, url = self._rig, self.url(number)
        rig.tick()
        checker = InputChecker(rig.store, self)
        found = await checker.check(rig.router, await rig.page(url), rig.address(url), rig.clock.now, "check")
        return (await rig.write(store_check, rig.router, found, "check")).outcome
