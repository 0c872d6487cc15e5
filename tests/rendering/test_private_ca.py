"""A private certificate authority is trusted alike by the browser and by all other requests."""

import shutil

import pytest
from pydantic import ValidationError
from support.authority import Authority
from support.site import Reply, page

from truepage.config.reading import Source
from truepage.config.settings import Settings
from truepage.model import urls
from truepage.origin.client import OriginClient, Unreachable

FINE = page("fetch('/data').then(r => r.text()).then(text => app.textContent = text)")
FILES = {"/page": FINE, "/data": Reply("all done")}


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


async def fetches(client, site, **origin):
    try:
        async with await client.request(Settings(sites=[site.url], origin=origin), urls.parse(f"{site.url}/page")):
            return True
    except Unreachable:
        return False


@pytest.mark.parametrize("name", ["chromium-headless-shell", "chromium"])
async def test_a_named_authority_is_trusted_only_while_it_is_named(name, authority, host, own_renderer):
    render, site = await own_renderer(name), host(FILES, ssl=authority.server())
    named = {"ca": str(authority.file)}
    async with OriginClient() as client:
        assert "all done" in (await render(site, origin=named)).html
        assert await fetches(client, site, **named)
        assert "origin.ca" in (await render(site)).message
        assert not await fetches(client, site)


async def test_certificates_are_still_checked(authority, host, own_renderer, tmp_path):
    render, named = await own_renderer(), {"ca": authority.file.read_text()}
    misnamed = host(FILES, ssl=authority.server("DNS:other.test"))
    stranger = host(FILES, ssl=Authority(tmp_path, "other").server())
    async with OriginClient() as client:
        for site, error in [(misnamed, "ERR_CERT_COMMON_NAME_INVALID"), (stranger, "ERR_CERT_AUTHORITY_INVALID")]:
            assert error in (await render(site, origin=named)).message
            assert not await fetches(client, site, **named)
            assert site.requests == []


async def test_a_self_signed_certificate_can_be_named(authority, host, own_renderer, tmp_path):
    render, site = await own_renderer(), host(FILES, ssl=authority.server(self_signed=True))
    named = {"ca": str(tmp_path / "server.pem")}
    async with OriginClient() as client:
        assert await fetches(client, site, **named)
    assert "all done" in (await render(site, origin=named)).html


def test_an_authority_that_the_machine_trusts_needs_no_setting(authority, host, serve, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    service = serve(host(FILES, ssl=authority.server()))
    assert service.crawl("/data", "POST").text == "all done"
    assert "all done" in service.crawl("/page").text


def test_a_staging_site_is_listed_rendered_and_proxied(authority, host, serve):
    site = host(FILES, ssl=authority.server())
    site.files["/sitemap.txt"] = Reply(f"{site.url}/page", type="text/plain")
    service = serve(site, origin={"ca": str(authority.file)})
    service.stock()
    answer = service.crawl("/page")
    assert (answer.detail, "all done" in answer.text) == ("fresh", True)
    assert service.crawl("/data", "POST").text == "all done"


async def test_a_missing_certutil_is_named(authority, host, own_renderer, monkeypatch):
    render, which = await own_renderer(), shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name == "certutil" else which(name))
    site = host(FILES)
    assert "libnss3-tools" in (await render(site, origin={"ca": str(authority.file)})).message
    assert "all done" in (await render(site)).html


def test_the_file_is_found_beside_the_settings_and_read_once(authority, tmp_path):
    (tmp_path / "truepage.yaml").write_text("sites: [https://shop.test]\norigin: {ca: ca.pem}")
    configuration = Source(tmp_path / "truepage.yaml").read()
    authority.file.unlink()
    assert Settings.model_validate(configuration.document).origin.ca == configuration.settings.origin.ca


def test_a_bad_authority_is_refused_and_a_key_is_never_kept(authority, tmp_path):
    def read(ca):
        return Settings(sites=["https://shop.test"], origin={"ca": str(ca)}).origin.ca

    key, certificate = (tmp_path / "ca.key").read_text(), authority.file.read_text()
    assert read(key + certificate) == certificate.strip()
    for ca, problem in [
        (tmp_path / "none.pem", "No such file"),
        (tmp_path / "ca.key", "holds no certificate"),
        (certificate.replace("MII", "AAA", 1), "damaged"),
    ]:
        with pytest.raises(ValidationError, match=problem):
            read(ca)
