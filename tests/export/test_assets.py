"""Which of a live site's files are downloaded, with no browser."""

import itertools
import subprocess

import pytest
from support.libraries import FOLDER
from support.site import Reply, data

from truepage.export.assets import Assets
from truepage.export.scripts import Scripts
from truepage.model import urls
from truepage.origin.client import OriginClient
from truepage.whole_site.addresses import Addresses
from truepage.whole_site.settings import for_one_run


def script(text=""):
    return Reply(text, type="text/javascript")


async def downloaded(site, folder, first):
    addresses = Addresses.of(site.url, None)
    async with OriginClient() as client:
        assets = Assets(client, for_one_run(None, addresses), addresses, folder, print, Scripts(addresses.home))
        await assets.download_all([urls.parse(first, site.url)])
    assert not assets.failed
    return set(assets.files)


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
