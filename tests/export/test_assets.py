"""Which of a live site's files are downloaded, with no browser."""

import itertools
import json
import subprocess

import pytest
from support.libraries import FOLDER
from support.site import Reply, data

from truepage.export import guesses
from truepage.export.assets import Assets, Named
from truepage.export.scripts import Scripts
from truepage.links.robots_txt import RobotsTxt
from truepage.model import urls
from truepage.origin.client import OriginClient
from truepage.whole_site.addresses import Addresses
from truepage.whole_site.settings import for_one_run


def script(text=""):
    return Reply(text, type="text/javascript")


def redirect(to):
    return Reply(status=302, headers={"Location": to})


def with_a_key(site, folder):
    (config := folder / "export.yaml").write_text(f"origin: {{hosts: {{'{site.url}': {{headers: {{X-Key: k}}}}}}}}")
    return config


async def download(site, folder, first, robots="", config=None, earlier=(), failed=()):
    addresses = Addresses.of(site.url, None)
    async with OriginClient() as client:
        settings, scripts = for_one_run(config, addresses), Scripts(addresses.home)
        assets = Assets(client, settings, addresses, folder, print, scripts, RobotsTxt(robots))
        await assets.download_all(Named([urls.parse(first, site.url)]))
        await assets.withhold_the_hidden(earlier.__contains__)
    assert assets.failed.keys() == set(failed)
    return assets


async def downloaded(*arguments):
    return set((await download(*arguments)).files)


async def test_all_that_a_bundler_wrote_is_found(host, tmp_path):
    sources = {
        "main.js": "onclick = () => import('./Menü [id].js'); onkeyup = ({key}) => import(`./words/${key}.js`)",
        "Menü [id].js": "import model from './model.riv'; fetch(new URL(model, import.meta.url))",
        "model.riv": "",
        "words/de.js": "export default 'Hallo'",
        "words/fr.js": "export default 'Salut'",
    }
    (tmp_path / "words").mkdir()
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    options = ["--bundle", "--minify", "--splitting", "--format=esm", "--loader:.riv=file", "--outdir=dist/js"]
    subprocess.run([FOLDER / "node_modules/.bin/esbuild", "main.js", *options], cwd=tmp_path, check=True)
    built = {f"js/{file.name}": script(file.read_bytes()) for file in (tmp_path / "dist/js").iterdir()}
    site = host({urls.parse(name, "http://a.test/").path: reply for name, reply in built.items()})
    assert len(built) >= 5 and await downloaded(site, tmp_path, "/js/main.js") == built.keys()


@pytest.mark.parametrize("label", ["text/html", "text/javascript", None])
async def test_a_fallback_is_never_saved_and_no_other_site_is_asked(host, tmp_path, label):
    other, nonces = host(), itertools.count()
    names = ["/gone.js", "/gone.html", "/moved.js", "/frame.html", f"{other.url}/theirs.js"]
    site = host({"/main.js": script(repr(names)), "/frame.html": Reply("<img src=a.png>"), "/a.png": script()})
    site.files["/moved.js"] = Reply(status=302, headers={"Location": f"{other.url}/moved.js"})
    shell = "<!-- Hello -->\n<!DOCTYPE html><title>App</title><script nonce={} src=/main.js></script>"
    site.find = lambda path: site.files.get(path) or Reply(shell.format(next(nonces)), type=label)
    assert await downloaded(site, tmp_path, "/main.js") == {"main.js", "frame.html", "a.png"}
    assert not other.requests


async def test_a_builds_manifest_is_read_but_not_published(host, tmp_path):
    site = host(dict.fromkeys(["/src/menu.js", "/menu-a0.js", "/menu-a0.js.map", "/de.json"], script()))
    site.files["/.vite/manifest.json"] = data({"src/menu.js": {"src": "src/menu.js", "file": "menu-a0.js"}})
    site.files["/asset-manifest.json"] = data(["/de.json", "/menu-a0.js.map"])
    assert await downloaded(site, tmp_path, "/") == {"menu-a0.js", "de.json"}


@pytest.mark.parametrize(
    ("first", "form"),
    [("/main.js", "{}"), ("/list.json", "{}"), ("/frame.html", "<script>{}</script>"), ("/manifest.json", "{}")],
)
async def test_a_private_file_or_an_action_is_not_asked_for(host, tmp_path, first, form):
    unwanted = ["/private/a.json", "/private/b.html", "/backup/db.sql", "/config/.env.local", "/.env.js"]
    unwanted += ["/truepage.yaml", "/truepage-data/a.json", "/logout.do", "/cart/clear.action", "/cart/clear.json"]
    wanted = ["/private/cart.js", "/private/logout.svg", "/private/a.wasm", "/de.json"]
    site = host(dict.fromkeys([*unwanted, *wanted], script()))
    site.files["/moved.json"] = Reply(status=302, headers={"Location": "/private/a.json"})
    site.files[first] = script(form.format(json.dumps([*unwanted, *wanted, "/moved.json"])))
    found = await downloaded(site, tmp_path, first, "User-agent: *\nDisallow: /private/")
    assert found == {path[1:] for path in (first, *wanted)}
    assert not any(map(site.asked, unwanted))


async def test_markup_names_any_file_but_no_action_and_nothing_private(host, tmp_path):
    markup = "<a href=/order.zip></a><a href=/logout.do></a><a href=/.env></a><form action=/send.json></form>"
    site = host(dict.fromkeys(["/order.zip", "/logout.do", "/.env", "/send.json"], script()))
    site.files["/frame.html"] = Reply(f"<script>'/order.zip'</script>{markup}")
    assert await downloaded(site, tmp_path, "/frame.html") == {"frame.html", "order.zip"}


async def test_guessed_data_is_taken_only_if_anyone_may_have_it(host, tmp_path):
    def guarded(request):
        return script() if "X-Key" in request.headers else Reply(status=401)

    site = host(dict.fromkeys(["/menu.js", "/users.json", "/listed.json", "/dump.csv"], guarded))
    site.files |= {
        "/main.js": script(repr(["/menu.js", "/users.json", "/listed.json", "/report.html", "/help.html"])),
        "/asset-manifest.json": data(["/listed.json"]),
        "/report.html": Reply("<title>Report</title>", headers={"X-Robots-Tag": "noindex"}),
        "/help.html": Reply(status=308, headers={"Location": "/help"}),
        "/help": Reply("<title>Help</title><a href=/dump.csv></a>"),
    }
    site.files["/"] = Reply("Home")
    assets = await download(site, tmp_path, "/main.js", config=with_a_key(site, tmp_path))
    assert assets.files.keys() == {"main.js", "menu.js", "listed.json", "help.html"}
    assert assets.withheld.keys() == {"users.json", "report.html", "dump.csv"}


def test_only_a_bare_order_is_a_command():
    topics = ["/locales/de/cart.json", "/checkout.json", "/login.json", "/data/events.json", "/views/login.html"]
    topics += ["/lottie/like.json", "/de/reset-password.json", "/clearance.json", "/views/add.html"]
    commands = ["/cart/add.json", "/logout.json", "/users/sign_out.json", "/delete/5.json", "/api.json?do=deleteAll"]
    found = {one: guesses.objection(urls.parse(one, "http://a.test"), RobotsTxt("")) for one in topics + commands}
    assert [one for one, why in found.items() if why] == commands


async def test_a_redirect_that_is_not_followed_is_noted(host, tmp_path):
    other = host()
    refused = {"/de.json": "/api/i18n?l=de", "/me.png": "/private/users.json", "/a.js": "/de", "/b.js": "/.env.js"}
    moved = refused | {"/m.pdf": f"{other.url}/m", "/logo.png": "/logo.webp", "/fr.json": "/fr-1.json"}
    site = host({path: redirect(to) for path, to in moved.items()})
    site.files |= dict.fromkeys(["/logo.webp", "/fr-1.json", "/private/users.json"], script())
    site.files |= {"/main.js": script(repr([*moved, "/gone.json", "/gone.png"])), "/": Reply("<title>App</title>")}
    site.find = lambda path: site.files.get(path) or redirect("/")
    assets = await download(site, tmp_path, "/main.js", config=with_a_key(site, tmp_path))
    assert assets.files.keys() == {"main.js", "logo.png", "fr.json"} and assets.elsewhere.keys() == {"m.pdf"}
    assert assets.withheld.keys() == {path[1:] for path in refused}
    assert not other.requests and not any(map(site.asked, ["/api", "/private", "/.env"]))


@pytest.mark.parametrize("gate", ["password", "404", "login", "elsewhere", None])
async def test_what_a_stranger_gets_instead_of_a_file_is_noted_and_not_saved(host, tmp_path, gate):
    site, shell, password = host(), Reply("<title>App</title>"), Reply("<title>Password</title>")
    files = {"/help.html": Reply("<title>Help</title>"), "/de.json": data({})}
    files["/main.js"] = script(repr([*files, "/gone.json"]))
    gates = {"password": password, "404": Reply(status=404), "login": redirect("/login")}
    instead = (gates | {"elsewhere": redirect(host().url)}).get(gate)

    def find(path):
        if path == "/login":
            return password
        return lambda request: instead if instead and "X-Key" not in request.headers else files.get(path, shell)

    site.find = find
    assets = await download(site, tmp_path, "/main.js", config=with_a_key(site, tmp_path))
    assert assets.files.keys() == ({"main.js"} if gate else {"main.js", "help.html", "de.json"})
    assert assets.withheld.keys() == ({"help.html", "de.json", "gone.json"} if gate else set())


@pytest.mark.parametrize("gate", [Reply("<title>Password</title>"), data("Log in"), redirect("/login.html")])
async def test_a_folders_password_page_is_not_saved(host, tmp_path, gate):
    site = host({"/staff/hr/rota.html": Reply("<title>Rota</title>"), "/login.html": Reply("<title>Log in</title>")})
    site.files |= {"/views/menu.html": Reply("<ul></ul>"), "/blog/index.html": Reply("<title>Blog</title>")}
    site.files |= {"/staff/de.json": data({}), "/de.json": data({})}
    site.files |= {"/main.js": script(repr([*site.files])), "/": Reply("<title>App</title>")}

    def find(path):
        # The blog answers any name too, but it does so for everyone.
        reply = site.files.get("/blog/index.html" if path.startswith("/blog/") else path, Reply(status=404))
        return lambda request: gate if path.startswith("/staff/") and "X-Key" not in request.headers else reply

    site.find = find
    assets = await download(site, tmp_path, "/main.js", config=with_a_key(site, tmp_path))
    assert assets.files.keys() == {"main.js", "login.html", "views/menu.html", "blog/index.html", "de.json"}
    assert assets.withheld.keys() == {"staff/hr/rota.html", "staff/de.json"}
    assert not any("X-Key" in request.headers for request in site.asked("/staff/hr/rota"))


@pytest.mark.parametrize("gate", ["404", "shell", "home", "elsewhere"])
async def test_an_earlier_file_that_only_strangers_cannot_find_is_withheld(host, tmp_path, gate):
    site, shell = host(), Reply("<title>App</title>")
    gates = {"404": Reply(status=404), "shell": shell, "home": redirect("/"), "elsewhere": redirect(host().url)}
    files = {"/staff/de.json": data({}), "/staff/help.html": Reply("<title>Help</title>"), "/staff/send.json": data({})}
    files |= {"/main.js": script(repr([*files, "/staff/gone.json"])), "/": shell}

    def find(path):
        reply = files.get(path, redirect("/"))
        return lambda request: gates[gate] if path.startswith("/staff/") and "X-Key" not in request.headers else reply

    site.find, hidden = find, {"staff/de.json", "staff/help.html"}
    config, earlier = with_a_key(site, tmp_path), {*hidden, "staff/gone.json"}
    assets = await download(site, tmp_path, "/main.js", config=config, earlier=earlier)
    assert assets.files.keys() == {"main.js"} and assets.withheld.keys() == hidden
    assert not earlier & assets.elsewhere.keys()
    assert not any("X-Key" in request.headers for request in site.asked("/staff/send.json"))


async def test_a_file_is_not_saved_while_its_folder_may_have_a_password_page(host, tmp_path):
    site = host()
    files = {"/main.js": script("['/staff/help.html']"), "/staff/help.html": Reply("<title>Password</title>")}
    site.find = lambda path: files.get(path, Reply(status=503 if path.startswith("/staff/") else 404))
    assets = await download(site, tmp_path, "/main.js", config=with_a_key(site, tmp_path), failed={"staff/help.html"})
    assert assets.files.keys() == {"main.js"}
