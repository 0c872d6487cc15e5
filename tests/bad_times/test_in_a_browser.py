"""The service and Chromium, in front of a single-page app that answers 200 to anything."""

import json

import pytest
from support.ports import until
from support.site import Reply, Site, data, page

APP = """
const [, kind, id] = location.pathname.split('/');
const post = ({title, text}) => `<h1>${title}</h1><p>${text}</p>`;
const views = {
  '': async () => '<h1>Welcome</h1>',
  rest: () => fetch('/api/posts/' + id).then(r => r.ok ? r.json().then(post) : '<h1>Dieser Beitrag fehlt</h1>'),
  graphql: () => fetch('/graphql', {method: 'POST', body: JSON.stringify({query: ' '.repeat(5000), variables: {id}})})
    .then(r => r.json()).then(({data}) => data?.post ? post(data.post) : '<h1>Hoppla</h1>'),
};
(views[kind] || (async () => `<h1>Hier ist nichts</h1><p>${location.pathname}</p>`))().then(main => {
  app.innerHTML = '<div>A menu, which is longer than any post. </div>'.repeat(30) + main + '<p>BUILD</p>';
});
"""
CACHED = {"Cache-Control": "max-age=3600"}


class Blog(Site):
    def __init__(self, size):
        self.posts = {str(n): {"title": f"Post {n}", "text": f"Post {n} is about tea. " * 20} for n in range(size)}
        self.script, self.errors = APP.replace("BUILD", "one"), None
        super().__init__()

    def find(self, path):
        if path == "/app.js":
            return Reply(self.script, type="text/javascript", headers=CACHED)
        if path == "/graphql":
            return self.graphql
        if path.startswith("/api/posts/"):
            post = self.posts.get(path.rpartition("/")[2])
            return data(post, status=200 if post else 404)
        return page(body="<script src=/app.js></script>")

    async def graphql(self, request):
        post = self.posts.get((await request.json())["variables"]["id"])
        return data({"errors": self.errors, "data": None} if self.errors else {"data": {"post": post}})


@pytest.fixture
def blog():
    blog = Blog(8)
    yield blog
    blog.close()


def test_pages_that_do_not_exist_are_404s_from_the_first_crawl(blog, serve):
    service = serve(blog)
    for path in ("/no/such/page", "/rest/9", "/graphql/9"):
        assert service.crawl(path).status == 404, path
    assert [service.crawl(path).status for path in ("/", "/rest/1", "/graphql/1")] == [200] * 3
    assert "not-found screen" in service.cli("explain", blog.url + "/rest/9").stdout
    del blog.posts["1"]
    service.render("/rest/1", "/graphql/1")
    assert [service.crawl(path).status for path in ("/rest/1", "/graphql/1")] == [404] * 2


def test_an_error_sent_with_200_replaces_nothing_however_often_it_comes(blog, serve):
    service = serve(blog, render={"retryAfter": "1ms"})
    service.crawl("/graphql/1")
    blog.errors = [{"message": "the database is down"}]
    service.admin("revalidate", {"urls": [blog.url + "/graphql/1"]})
    until(lambda: service.metric("renders_total", outcome="incomplete") >= 3)
    assert "Post 1" in service.crawl("/graphql/1").text
    assert service.crawl("/graphql/2").detail == "origin", "nor is it stored where there is no copy"
    assert "the database is down" in service.explain("/graphql/1")["target"]["turns"]["desktop"]["error"]


@pytest.mark.parametrize("call", [("revalidate", {"scope": "all"}), ("invalidate", {"scope": "all"})])
def test_no_render_uses_a_script_that_was_cached_before(blog, serve, call):
    service = serve(blog, render={"concurrency": 1})
    assert "<p>one</p>" in service.crawl("/rest/1").text
    blog.script = APP.replace("BUILD", "two")
    assert "<p>one</p>" in service.crawl("/rest/2").text, "the tab does keep its scripts"
    service.admin(*call)
    service.settle()
    assert "<p>two</p>" in service.crawl("/rest/1").text


def test_a_bad_deploy_is_reported_and_heals_though_its_script_may_be_cached(blog, serve, location):
    service, pages = serve(blog, store=location, render={"retryAfter": "1s"}), [f"/rest/{n}" for n in blog.posts]
    service.render(*pages)
    blog.script = "null.crash"
    service.admin("revalidate", {"scope": "all"})
    [incident] = until(lambda: service.admin("overview")["incidents"])
    assert (incident["kind"], service.metric("incidents")) == ("screen", 1)
    assert "INCIDENT" in service.cli("status").stdout and "good copies serve on" in service.log
    assert "suddenly show the same screen" in service.call("/").text
    assert all("<p>one</p>" in service.crawl(path).text for path in pages)
    blog.script = APP.replace("BUILD", "two")
    until(lambda: all("<p>two</p>" in service.crawl(path).text for path in pages))
    assert (service.metric("incidents"), "no site has an incident" in service.cli("accept").stderr) == (0, True)


def test_the_operator_accepts_a_move(blog, serve):
    service, pages = serve(blog), [f"/rest/{n}" for n in blog.posts]
    service.render(*pages)
    blog.find = lambda path: Reply(status=301, headers={"Location": f"https://new.test{path}"})
    service.admin("revalidate", {"scope": "all"})
    until(lambda: service.admin("overview")["incidents"])
    assert "accept now" in service.call("/queue").text
    assert "not in `sites`" in service.cli("accept", "https://other.test").stderr
    assert json.loads(service.cli("accept", "--json").stdout) == {"accepted": [blog.url]}
    service.settle()
    assert {service.crawl(path).status for path in pages} == {301}


def test_undo_on_the_command_line_says_what_still_stands(blog, serve):
    service = serve(blog, roles="serve")
    for reason in ("first", "second", "third"):
        service.cli("invalidate", "all", "--reason", reason)
    assert "2 of `all`, 3 of `all`" in service.cli("invalidate", "all", "--undo", "--id", "1").stdout
    assert "Invalidation 3 of `all` is lifted" in service.cli("invalidate", "all", "--undo").stdout
    assert "no invalidation 1 of `all`" in service.cli("invalidate", "all", "--undo", "--id", "1").stderr
    assert "served again" in service.cli("invalidate", "all", "--undo").stdout
