import contextlib
import socket

import pytest

from truepage.config.reading import Source
from truepage.demo.settings import write_settings
from truepage.errors import UserError

SHOP = "http://127.0.0.1:1"
A_REAL_FILE = """
sites: [https://www.example.com]
store: postgresql://user:secret@db.example.com/pages
sitemaps: [https://www.example.com/sitemap.xml]
admin: {token: secret}
origin: {bypass: {header: X-Let-In, value: secret}}
render: {chromium: /opt/browser, cookies: {session: secret}, waitFor: [{selector: .never}]}
ingress:
  token: secret
  routes: [{label: blog, pathPattern: ^/blog/, site: https://www.example.com}]
"""


def test_a_users_file_lends_its_browser_but_not_its_sites_store_or_secrets(tmp_path):
    (tmp_path / "mine.yaml").write_text(A_REAL_FILE)
    written = write_settings(tmp_path, SHOP, tmp_path / "mine.yaml", {})
    settings = Source(written).read().settings
    assert settings.render.chromium == "/opt/browser"
    assert settings.sites == (SHOP,)
    assert settings.store.get_secret_value() == str(tmp_path / "store")
    assert not any(word in written.read_text() for word in ("secret", "example.com", ".never"))


def test_a_usual_port_that_is_taken_gives_way_to_a_free_one(tmp_path):
    with contextlib.ExitStack() as held:
        for port in (3000, 3001):
            with contextlib.suppress(OSError):
                held.enter_context(socket.create_server(("127.0.0.1", port)))
        settings = Source(write_settings(tmp_path, SHOP, None, {})).read().settings
    assert not {settings.listen.port, settings.admin.listen.port} & {3000, 3001}


def test_a_mistake_on_the_command_line_is_not_blamed_on_the_demos_file(tmp_path):
    with pytest.raises(UserError, match=r"^listen: '8080' is not host:port"):
        write_settings(tmp_path, SHOP, None, {"listen": "8080"})
