"""Edges in front of a test site: the recipes of deploy/ with their EDIT lines and time-outs changed, and npm's clients.

`wait` is the time-out in milliseconds. It is long by default, so that a busy machine never causes a fall-back.
"""

import contextlib
import math
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from socketserver import ThreadingMixIn
from wsgiref import simple_server

import pytest

from support.ports import until
from support.service import ask
from truepage.middleware import WsgiMiddleware

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
CLIENTS = ROOT / "tests/drop_in/clients"
HOSTS = ROOT / "tests/drop_in/hosts"

_PATH = f"{os.environ['PATH']}:/usr/sbin:{ROOT}/.venv/traefik/bin"
_LONG = 80_000
_APACHE_MODULES = "mpm_event authz_core authz_host dir headers proxy proxy_http remoteip rewrite"


def _edited(recipe, changes):
    text = (DEPLOY / recipe).read_text()
    for old, new in changes.items():
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def _running(port, program, *arguments, **environment):
    found = shutil.which(program, path=_PATH)
    assert found, f"{program} is missing; `make test` installs it"
    environment = {name: str(value) for name, value in environment.items()} | {"PATH": _PATH}
    # npm's workerd and deno are scripts that start the program, so the whole group has to be ended.
    process = subprocess.Popen([found, *map(str, arguments)], env=environment, process_group=0)

    def listening():
        assert process.poll() is None, f"{program} ended"
        return _answers(port)

    try:
        until(listening)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        until(lambda: not _answers(port))


def nginx(folder, port, service, site, token="", files=None, rules="", wait=_LONG):
    recipe = _edited(
        "nginx/truepage.conf",
        {
            "127.0.0.1:3000": f"127.0.0.1:{service}",
            "listen 8080": f"listen 127.0.0.1:{port}",
            "proxy_pass http://127.0.0.1:8000;": (
                f"root {files}; try_files $uri /index.html;" if files else f"proxy_pass http://127.0.0.1:{site};"
            ),
            "location / {": f"{rules}\nlocation / {{",
            'Token ""': f'Token "{token}"',
            "timeout 15s": f"timeout {wait}ms",
        },
    )
    return _nginx(folder, port, recipe)


def rewriting_nginx(folder, port, service, token):
    """Asks as Prerender.io's configuration did before 2024: by a rewrite, with no X-Prerender-Int-Type."""
    server = f"""server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_set_header X-Prerender-Token {token};
            set $service 127.0.0.1:{service};
            rewrite .* /$scheme://$host$request_uri? break;
            proxy_pass http://$service;
        }}
    }}"""
    return _nginx(folder, port, server)


def _nginx(folder, port, recipe):
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    main = "daemon off; master_process off; pid pid; error_log stderr; events {}"
    cache = "proxy_cache_path cache keys_zone=pages:1m;"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {temporary} {cache}\n{recipe}}}")
    return _running(port, "nginx", "-p", folder, "-c", "nginx.conf")


def caddy(folder, port, service, site, token="", files=None, rules="", wait=_LONG):
    static = f"root * {files}\ntry_files {{path}} /index.html\nfile_server"
    proxied = "reverse_proxy 127.0.0.1:8000 {\n\t\timport stranger\n\t}"
    recipe = _edited(
        "caddy/Caddyfile",
        {
            "127.0.0.1:3000": f"127.0.0.1:{service}",
            "www.example.com": f"http://127.0.0.1:{port}",
            "\thandle {": f"{rules}\n\thandle {{",
            proxied: static if files else proxied.replace("8000", str(site)),
            "timeout 15s": f"timeout {wait}ms",
            "status\n\t\t\timport site": "\n" + (f"{static} {{\nstatus 200\n}}" if files else "import site"),
        },
    )
    (folder / "Caddyfile").write_text(f"{{\nadmin off\ndefault_bind 127.0.0.1\n}}\n{recipe}")
    secret = {"TRUEPAGE_TOKEN": token} if token else {}
    return _running(port, "caddy", "run", "--config", folder / "Caddyfile", HOME=str(folder), **secret)


def apache(folder, port, service, site, token="", files=None, rules="", wait=_LONG):
    changes = {"127.0.0.1:3000": f"127.0.0.1:{service}", "TOKEN none": f"TOKEN {token or 'none'}"}
    recipe = _edited("apache/truepage.conf", changes | {"timeout=15": f"timeout={math.ceil(wait / 1000)}"})
    static = f"DocumentRoot {files}\n<Directory {files}>\nFallbackResource /index.html\n</Directory>"
    proxied = f"ProxyPreserveHost On\nProxyPass / http://127.0.0.1:{site}/ nocanon"
    modules = [f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so" for name in _APACHE_MODULES.split()]
    server = [f"Listen 127.0.0.1:{port}", "ServerName localhost", "PidFile pid", "ErrorLog |/bin/cat", "User #65534"]
    host = ["<VirtualHost *>", recipe, "AllowEncodedSlashes NoDecode", rules, static if files else proxied]
    (folder / "apache.conf").write_text("\n".join([*modules, *server, "Group #65534", *host, "</VirtualHost>\n"]))
    return _running(port, "apache2", "-X", "-d", folder, "-f", "apache.conf")


@contextlib.contextmanager
def traefik(folder, port, service, site, token="", rules="", wait=_LONG):
    if not shutil.which("traefik", path=_PATH):
        pytest.skip("Traefik is missing: `make test` installs it only where micromamba has a build of it")
    changes = {
        "127.0.0.1:3000": f"127.0.0.1:{service}",
        "127.0.0.1:8000": f"127.0.0.1:{site}",
        "Host(`www.example.com`)": "Host(`127.0.0.1`)" + ("\n      middlewares: [rules]" if rules else ""),
        "\n  middlewares:\n": "\n  middlewares:\n" + (f"    rules: {rules}\n" if rules else ""),
        "Timeout: 15s": f"Timeout: {wait}ms",
    }
    (folder / "truepage.yaml").write_text(_edited("traefik/truepage.yaml", changes))
    options = [f"--entryPoints.web.address=127.0.0.1:{port}", f"--providers.file.filename={folder}/truepage.yaml"]
    quiet = ["--global.checkNewVersion=false", "--providers.providersThrottleDuration=1ms"]
    with _running(port, "traefik", *options, *quiet, TRUEPAGE_TOKEN=token):
        # It listens before it has read the file.
        until(lambda: ask(port, "/robots.txt").status != 404)
        yield


def _script(folder, recipe, wait, changes=None):
    """Returns the path of a copy of a JavaScript recipe."""
    assert (CLIENTS / "node_modules").exists(), "the npm packages are missing; `make test` installs them"
    copy = folder / Path(recipe).name
    copy.write_text(_edited(recipe, {"TIMEOUT = 15_000": f"TIMEOUT = {wait}"} | (changes or {})))
    return copy


def _settings(port, service, site, token):
    return {"PORT": port, "SITE_PORT": site, "TRUEPAGE_URL": f"http://127.0.0.1:{service}/", "TRUEPAGE_TOKEN": token}


def express(folder, port, service, site, token="", wait=_LONG):
    recipe = _script(folder, "express/truepage.mjs", wait)
    return _running(port, "node", HOSTS / "express.mjs", RECIPE=recipe, **_settings(port, service, site, token))


def cloudflare(folder, port, service, site, token="", files=None, wait=_LONG):
    _script(folder, "cloudflare/worker.js", wait)
    assets = '(name = "ASSETS", service = "assets"),' if files else ""
    (folder / "config.capnp").write_text((HOSTS / "cloudflare.capnp").read_text().replace("# ASSETS", assets))
    command = [CLIENTS / "node_modules/.bin/workerd", "serve", folder / "config.capnp", f"-sedge=127.0.0.1:{port}"]
    outside = [f"-etruepage=127.0.0.1:{service}", f"-esite=127.0.0.1:{site or service}"]
    shell = (files / "index.html").read_text() if files else ""
    return _running(port, *command, *outside, TRUEPAGE_TOKEN=token, SHELL_PAGE=shell)


def netlify(folder, port, service, site, token="", wait=_LONG):
    recipe = _script(folder, "netlify/truepage.js", wait)
    command = [CLIENTS / "node_modules/.bin/deno", "run", "--allow-net=127.0.0.1", "--allow-env", "--allow-read"]
    settings = _settings(port, service, site, token) | {"DENO_DIR": folder, "DENO_NO_UPDATE_CHECK": 1}
    return _running(port, *command, HOSTS / "netlify.mjs", RECIPE=recipe, **settings)


def vercel(folder, port, service, site, token="", wait=_LONG):
    recipe = _script(folder, "vercel/middleware.js", wait)
    return _running(port, "node", HOSTS / "vercel.mjs", RECIPE=recipe, **_settings(port, service, site, token))


def cloudfront(folder, port, service, site, token="", wait=_LONG):
    changes = {"https://truepage.example.com": f"http://127.0.0.1:{service}", 'TOKEN = ""': f'TOKEN = "{token}"'}
    recipe, viewer = _script(folder, "cloudfront/origin-request.mjs", wait, changes), folder / "viewer-request.js"
    viewer.write_text(_edited("cloudfront/viewer-request.js", {"`https://": "`http://"}))
    settings = {"PORT": port, "SITE_PORT": site, "RECIPE": recipe, "VIEWER_RECIPE": viewer}
    return _running(port, "node", HOSTS / "cloudfront.mjs", **settings)


def npm_client(name, port, service, site, token=""):
    assert (CLIENTS / "node_modules").exists(), "the npm clients are missing; `make test` installs them"
    return _running(port, "node", CLIENTS / "edge.cjs", name, port, f"http://127.0.0.1:{service}", site, token)


def asgi(folder, port, service, site, token="", wait=_LONG):
    """Starlette, on the server that truepage itself depends on."""
    (folder / "edge.py").write_text(f"""
from http.client import HTTPConnection
from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Route
from truepage.middleware import AsgiMiddleware

def site(request):
    seen = dict(request.headers) | {{"x-peer": request.client.host, "content-length": "0"}}
    connection = HTTPConnection("127.0.0.1", {site})
    connection.request(request.method, request.scope["raw_path"].decode(), headers=seen)
    reply = connection.getresponse()
    return HTMLResponse(reply.read(), reply.status)

app = Starlette(routes=[Route("/{{path:path}}", site, methods=["GET", "POST"])])
app.add_middleware(AsgiMiddleware, service="http://127.0.0.1:{service}", token={token!r}, timeout={wait / 1000})

import asyncio
from granian.server.embed import Server
asyncio.run(Server(app, port={port}, interface="asginl").serve())
""")
    return _running(port, sys.executable, folder / "edge.py", PYTHONPATH=ROOT / "src")


@contextlib.contextmanager
def wsgi(_folder, port, service, site, token="", wait=_LONG):
    class Server(ThreadingMixIn, simple_server.WSGIServer):
        daemon_threads = True

    class Handler(simple_server.WSGIRequestHandler):
        def get_environ(self):
            return super().get_environ() | {"RAW_URI": self.path}

    def app(environ, start_response):
        seen = {key[5:].replace("_", "-"): value for key, value in environ.items() if key.startswith("HTTP_")}
        seen["X-Peer"] = environ["REMOTE_ADDR"]
        reply = ask(site, environ["RAW_URI"], environ["REQUEST_METHOD"], seen)
        start_response(f"{reply.status} Site", [("Content-Type", "text/html")])
        return [reply.body]

    wrapped = WsgiMiddleware(app, f"http://127.0.0.1:{service}", token=token, timeout=wait / 1000)
    with simple_server.make_server("127.0.0.1", port, wrapped, Server, Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield
        finally:
            server.shutdown()
