"""`truepage export` as a user runs it, and its files as a visitor gets them from a plain static server."""

import base64
import contextlib
import hashlib
import json
import re
import shutil
import signal
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.async_api import async_playwright, expect
from support.libraries import bundle
from support.ports import free_port, until
from support.service import COMMAND, truepage
from support.site import FINISHED, PRODUCT, Reply, data, page

from truepage.errors import UserError
from truepage.export.run import Export
from truepage.rendering.browser.command import find

BASE = "https://me.example/shop"
CORS = {"Access-Control-Allow-Origin": "*"}
APP = """
import { useState } from 'react';
import { createRoot } from 'react-dom/client';
const path = location.pathname.slice('/shop/'.length);
const get = name => fetch(CONFIG.api + name).then(r => r.status == 404 ? null : r.ok ? r.json() : Promise.reject());
const Counter = () => { const [n, set] = useState(0); return <button onClick={() => set(n + 1)}>Bought {n}</button> };
const views = {
  '': async () => <><h1>Pots</h1>{(await get('/pots')).map(id => <a href={`/shop/pot/${id}`}>Pot {id}</a>)}
    <a href="https://me.example/shop/about">About</a><a href="/outside">Outside</a></>,
  about: async () => <><h1>About</h1><p>{(await import(CONFIG.lazy)).default}</p></>,
  pot: id => get(`/pots/${id}`).then(price => price && <><h1>Pot {id} costs {price}</h1><Counter/></>),
};
const [kind, id] = path.endsWith('/') ? [] : path.split('/');
Promise.resolve(views[kind]?.(id)).catch(() => <p>Something went wrong</p>).then(view => {
  // Like Svelte and Solid, this app adds to what is there.
  createRoot(root.appendChild(document.createElement('main'))).render(view ?? <h1>No such page here</h1>);
  document.head.insertAdjacentHTML('beforeend', `<link rel=canonical href="${location.href}">` +
    `<script type="application/ld+json">${JSON.stringify({ url: location.href })}</script>`);
  order.push('app');
});
"""


def build(folder, api):
    inline = [
        f"window.order = ['head']; window.CONFIG = {{api: '{api.url}', lazy: 'lazy'}}",
        '{"imports": {"lazy": "/shop/lazy.js"}}',
        "order.push(root.textContent)",
    ]
    hashes = " ".join(f"'sha256-{base64.b64encode(hashlib.sha256(one.encode()).digest()).decode()}'" for one in inline)
    files = {
        "index.html": f"""<!doctype html><html lang=en><head><meta charset=UTF-8><title>Pots</title>
            <meta http-equiv=Content-Security-Policy content="script-src 'self' {hashes}">
            <script>{inline[0]}</script><script type=importmap>{inline[1]}</script>
            <link rel=modulepreload href=/shop/lazy.js><script type=module src=/shop/app.js></script>
            <script type=application/ld+json>{{"name": "Pots"}}</script><link rel=stylesheet href=/shop/app.css>
            </head><body><div id=root>Starting</div><script>{inline[2]}</script></body></html>""",
        "app.js": bundle(APP).body,
        "lazy.js": "export default 'We make pots.'",
        "app.css": "h1 { color: teal }",
        ".nojekyll": "",
        ".env": "SECRET=1",
    }
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)


def export(source, folder, *more, status=0, out="out"):
    done = truepage("export", source, "--out", folder / out, "--state", folder / f"{out}-state", "--json", *more)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return json.loads(done.stdout)


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@contextlib.contextmanager
def static_server(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


async def visit(url):
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=find(None))
        for scripts in (False, True):
            tab = await browser.new_page(java_script_enabled=scripts)
            await tab.goto(f"{url}/about")
            await expect(tab.locator("main p")).to_have_text("We make pots.", timeout=60_000)
            await tab.goto(f"{url}/pot/1")
            await expect(tab.locator("h1")).to_have_text("Pot 1 costs 10", timeout=60_000)
            await expect(tab.locator("h1")).to_have_css("color", "rgb(0, 128, 128)")
            for selector, count in [("[type*=json]", 2), ("[rel=canonical]", 1), ("meta[http-equiv]", 1)]:
                assert await tab.locator(selector).count() == count, selector
        assert await tab.evaluate("order") == ["head", "Starting", "app"]
        await tab.click("button")
        await expect(tab.locator("button")).to_have_text("Bought 1", timeout=60_000)


async def test_a_build_folder_through_changes_and_failures(host, tmp_path):
    reply = partial(data, headers=CORS)
    api = host({"/pots": reply([1, 2, 3]), **{f"/pots/{n}": reply(10 * n) for n in (1, 2, 3)}})
    build(dist := tmp_path / "dist", api)
    (settings := tmp_path / "export.yaml").write_text(f"render: {{allowPrivate: ['{api.url}']}}")
    run, out = partial(export, dist, tmp_path, "--base", BASE, "-c", settings, out="shop"), tmp_path / "shop"

    assert run()["leftOut"] == {".env": "it is not meant to be public"}
    first = contents(out)
    pages = {f"{path}index.html" for path in ("", "about/", "pot/1/", "pot/2/", "pot/3/")}
    assert first.keys() == pages | {"200.html", "404.html", "sitemap.xml", "app.js", "lazy.js", "app.css", ".nojekyll"}
    assert first["200.html"] == (dist / "index.html").read_bytes()
    assert b"No such page here" in first["404.html"] and b"no-such-page" not in first["404.html"]
    assert first["pot/2/index.html"].count(f'"{BASE}/pot/2"'.encode()) == 2
    assert not any(b"localhost" in content for name, content in first.items() if name != "app.js")
    with static_server(tmp_path) as url:
        await visit(f"{url}/shop")

    api.files |= {"/pots": reply([1, 2]), "/pots/2": reply(25), "/pots/3": reply({}, status=404)}
    assert run()["rendered"] == 2
    second = contents(out)
    changed = {name for name in first if first[name] != second.get(name)}
    assert changed == {"index.html", "pot/2/index.html", "pot/3/index.html", "sitemap.xml"}
    assert b"costs 25" in second["pot/2/index.html"] and "pot/3/index.html" not in second
    same_dates = set(first["sitemap.xml"].split()) & set(second["sitemap.xml"].split())
    assert set(re.findall(r"shop(\S*)</loc>", b" ".join(same_dates).decode())) == {"/about", "/pot/1"}

    api.files["/pots/2"] = reply({}, status=500)
    assert "answered 500" in run(status=1)["failed"]["/shop/pot/2"]
    assert contents(out) == second

    api.files["/pots/2"] = reply(25)
    shutil.rmtree(out)
    run()
    assert contents(out) == second

    shutil.rmtree(tmp_path / "shop-state")
    with pytest.raises(UserError, match="holds an earlier export"):
        Export(str(dist), out, BASE, settings, tmp_path / "shop-state", accept=False).run(print)
    assert contents(out) == second


def test_a_page_that_never_had_its_data_is_not_published(host, tmp_path):
    private = host({"/teas": data([], headers=CORS)})

    def asking(url, more=""):
        draw = f"words => app.innerHTML = `<h1>Teas at ${{location.pathname}}</h1><p>${{words}}</p>{more}`"
        ask = f"fetch('{url}').then(r => r.ok ? r.json() : Promise.reject()).catch(() => 'We have none to show.')"
        return page(f"fetch('/me'); {ask}.then({draw})")

    links = "".join(f"<a href=/{name}>a</a>" for name in ("private", "refused", "blocked", "list"))
    pages = {"/": asking("/words", links), "/private": asking(f"{private.url}/teas"), "/refused": asking("/secret")}
    pages |= {"/blocked": asking("/adverts"), "/list": asking("/teas"), "/words": data("Green and black")}
    site = host(pages | {"/me": data({}, status=401), **dict.fromkeys(["/secret", "/teas"], data({}, status=403))})
    not_found = page("fetch('/me'); fetch('/teas').then(() => app.innerHTML = 'No such page')")
    site.find = lambda path: site.files.get(path, not_found)
    (settings := tmp_path / "export.yaml").write_text("render: {block: [/adverts]}")

    failed = export(site.url, tmp_path, "-c", settings, status=1)["failed"]
    assert failed.keys() == {"/private", "/refused", "/list"} and "/teas: answered 403" in failed["/list"]
    assert "render.allowPrivate" in failed["/private"] and "answered 403" in failed["/refused"]
    assert {name for name in contents(tmp_path / "out") if "index" in name} == {"index.html", "blocked/index.html"}


def test_a_live_site_and_then_its_export(host, tmp_path):
    def drawn(heading, more="", head=""):
        draw = f"words => app.innerHTML += `<h1>{heading} ${{words}}</h1>{more}`"
        script = f"fetch('/data/words.json').then(r => r.json()).then({draw})"
        return page(f"app.innerHTML = ''; {script}", head=f"{head}{PRODUCT}<link rel=stylesheet href=/css/a.css>")

    links = "".join(f"<a href='{to}'>a</a>" for to in ("/docs/café", "/old", "/hidden", "/?page=2", "/gone", "/a.pdf"))
    links += "<a href=/admin>a</a>"
    head = "<link rel=manifest href=/app.webmanifest><script type=module src=/js/main.js></script>"
    pages = {
        "/": drawn("Home", f"{links}<img srcset='/1x.png, /2x.png 2x'><a href=/..%2Fout>a</a>", head),
        "/docs/caf%C3%A9": drawn("Café", "<img src=beside.png>"),
        "/hidden": drawn("Hidden", head="<meta name=robots content=noindex>"),
        "/..%2Fout": drawn("Out"),
        "/old": Reply(status=301, headers={"Location": "/hidden"}),
    }
    files = {
        "data/words.json": data("of ours"),
        "css/a.css": Reply("@import 'b.css';", type="text/css"),
        "css/b.css": Reply("@font-face { src: url(../f.woff2?v=1) }", type="text/css"),
        "js/main.js": Reply("onclick = () => import('./later.js')", type="text/javascript"),
        "js/later.js": Reply("fetch(`/words/${navigator.language}.json`)", type="text/javascript"),
        "app.webmanifest": data({"icons": [{"src": "icon.png"}]}),
    } | dict.fromkeys(
        ["f.woff2", "1x.png", "2x.png", "docs/beside.png", "icon.png", "favicon.ico", "a.pdf"], Reply(type="image/png")
    )
    site = host(pages | {f"/{name}": reply for name, reply in files.items()})
    site.files["/robots.txt"] = Reply(
        f"Sitemap: {site.url}/sitemap.xml\nUser-agent: *\nDisallow: /admin", type="text/plain"
    )

    report = export(site.url, tmp_path, "--base", "https://me.example")
    written = contents(tmp_path / "out")
    assert set(report["leftOut"]) == {"/?page=2", "/admin", "/gone", "/hidden", "/..%2Fout"}
    pages = {f"{path}index.html" for path in ("", "docs/café/", "hidden/", "old/")}
    assert written.keys() == {*pages, *files, "robots.txt", "sitemap.xml", "200.html", "404.html"}
    assert any(note.startswith("/js/later.js puts together names like /words/*.json") for note in report["notes"])
    assert b'src="/docs/beside.png"' in written["docs/café/index.html"]
    assert written["robots.txt"].startswith(b"Sitemap: https://me.example/sitemap.xml")

    with static_server(tmp_path / "out") as url:
        export(url, tmp_path, "--base", "https://me.example", out="again")
    again = contents(tmp_path / "again")
    assert again.keys() == written.keys() and b"of ours" not in again["200.html"]
    assert again["index.html"] == written["index.html"]
    assert again["docs/café/index.html"].count(b"<script") == written["docs/café/index.html"].count(b"<script")


def test_a_guess_fails_an_export_only_if_an_earlier_one_had_it(host, tmp_path):
    never = "onclick = () => ['/api/upload.json', '/de.json', '/fr.json', '/private/a.json'].map(fetch)"
    site = host({"/": page(f"{FINISHED}; {never}", head=PRODUCT), "/api/upload.json": data({}, status=500)})
    site.files |= {"/de.json": data({}), "/fr.json": data({}), "/private/a.json": data({})}
    site.files["/robots.txt"] = Reply("User-agent: *\nDisallow: /private/", type="text/plain")
    notes = " ".join(export(site.url, tmp_path)["notes"])
    assert "/api/upload.json. Each was left out, as the server answered 500" in notes
    assert "/private/a.json. Each was left out, as robots.txt" in notes and not site.asked("/private")

    site.files["/de.json"] = data({}, status=500)
    site.files["/fr.json"] = Reply(status=302, headers={"Location": "/api/words?l=fr"})
    assert export(site.url, tmp_path, status=1)["failed"].keys() == {"de.json", "fr.json"}
    assert {"de.json", "fr.json"} <= contents(tmp_path / "out").keys()


def test_guesses_of_a_site_with_origin_headers_through_several_exports(host, tmp_path):
    def deploy(comment, link=""):
        draw = f"{FINISHED} + location.pathname + '<a href=/about>About</a>{link}'"
        never = "onclick = () => ['/about.html', '/help.html', '/staff/de.json', '/gone.json'].map(fetch)"
        site.files |= {"/": page(f"{draw}; {never}", head=PRODUCT), "/help.html": page(FINISHED, head=PRODUCT)}
        about = page(f"{FINISHED} + 'About ' + 'us'", f"<!-- {comment} -->", PRODUCT)
        site.files |= {"/about": about, "/about.html": about}

    site, out = host({"/staff/de.json": data("Public"), "/gone.json": data({})}), tmp_path / "out"
    (settings := tmp_path / "export.yaml").write_text(f"origin: {{hosts: {{'{site.url}': {{headers: {{X-Key: k}}}}}}}}")
    deploy("Monday")
    export(site.url, tmp_path, "-c", settings)
    first = contents(out)
    assert b"About us" in first["about.html"] and b"all done" not in first["help.html"]

    deploy("Tuesday", "<a href=/help.html>Help</a>")
    site.files["/staff/de.json"] = lambda request: data("Private", status=200 if "X-Key" in request.headers else 404)
    del site.files["/gone.json"]
    report, second = export(site.url, tmp_path, "-c", settings, status=1), contents(out)
    assert report["failed"].keys() == {"staff/de.json"} and second["staff/de.json"] == b'"Public"'
    assert second["about.html"] == first["about.html"] and b"all done" in second["help.html"]

    shutil.rmtree(out)
    notes = " ".join(export(site.url, tmp_path, "-c", settings)["notes"])
    assert "names /staff/de.json. Each was left out" in notes and "staff/de.json" not in contents(out)


def test_a_deploy_during_an_export_writes_nothing(host, tmp_path):
    def deploy(_):
        site.files = {"/": page(FINISHED, head=f"{PRODUCT}<script src=/new.js></script>")}
        return Reply(type="text/javascript")

    site = host({"/": page(FINISHED, head=f"{PRODUCT}<script src=/old.js></script>"), "/old.js": deploy})
    done = truepage("export", site.url, "--out", tmp_path / "out", "--state", tmp_path / "state")
    assert done.returncode and "/old.js has gone" in " ".join(done.stderr.split()) and not contents(tmp_path / "out")


def test_endless_links_a_second_export_and_ctrl_c(host, tmp_path):
    site, gate = host(), threading.Event()
    script = "app.innerHTML = `<h1>At ${location.pathname}</h1><a href=${location.pathname}x>Next</a>`"
    site.find = lambda path: (
        page(script, head=PRODUCT, gate=gate if path == "/xx" else None) if "." not in path else Reply(status=404)
    )
    (settings := tmp_path / "export.yaml").write_text("discovery: {maxTargets: 4}\nrender: {timeout: 100s}")
    arguments = ["export", site.url, "--out", tmp_path / "out", "--state", tmp_path / "out-state", "-c", settings]

    # A shell's background job ignores Ctrl-C, and so would its children.
    hear_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as first:
        until(lambda: site.asked("/xx"))
        with pytest.raises(UserError, match="another export is using"):
            Export(site.url, tmp_path / "out", None, None, tmp_path / "other-state", accept=False).run(print)
        first.send_signal(signal.SIGINT)
        said = first.communicate(timeout=60)[1]
    assert first.returncode == 130 and "Stopped" in said and "Traceback" not in said

    gate.set()
    report = export(site.url, tmp_path, "-c", settings, status=1)
    assert "discovery.maxTargets" in report["failed"]["finding pages"]
    assert "xx/index.html" in contents(tmp_path / "out")


@pytest.mark.parametrize(
    ("source", "out", "state", "base", "message"),
    [
        ("dist", "dist", "state", None, "must lie outside"),
        ("dist", "dist/out", "state", None, "must lie outside"),
        ("dist", ".", "../state", None, "must lie outside"),
        ("dist", "out", "out/state", None, "must lie outside"),
        ("dist", "out", "state", "https://me.example/shop", "give --base the path"),
        ("dist", "out", "state", "me.example", "not a site's address"),
        ("dist/js", "out", "state", None, "has no index.html"),
        ("me.example", "out", "state", None, "neither a folder nor a URL"),
        ("dist", "a-file", "state", None, "cannot use .*a-file"),
        ("unreachable", "out", "state", None, "cannot reach the server: connection refused"),
    ],
)
def test_mistakes_are_named_and_change_no_file(tmp_path, monkeypatch, source, out, state, base, message):
    (tmp_path / "dist/js").mkdir(parents=True)
    (tmp_path / "dist/index.html").write_text("<script src=/js/app.js></script>")
    (tmp_path / "dist/js/app.js").touch()
    (tmp_path / "a-file").touch()
    monkeypatch.chdir(tmp_path)
    before = contents(tmp_path)
    source = f"http://127.0.0.1:{free_port()}" if source == "unreachable" else source
    with pytest.raises(UserError, match=message):
        Export(source, tmp_path / out, base, None, tmp_path / state, accept=False).run(print)
    assert contents(tmp_path) == before
