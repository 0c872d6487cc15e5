"""Real edges in front of a test site: the recipes of deploy/ with only their EDIT lines changed, and npm's clients."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path
from socketserver import ThreadingMixIn
from wsgiref import simple_server

from support.ports import until
from support.service import ask
from truepage.middleware import WsgiMiddleware

ROOT = Path(__file__).parents[2]
NGINX = ROOT / "deploy/nginx/truepage.conf"
CADDY = ROOT / "deploy/caddy/Caddyfile"
CLIENTS = ROOT / "tests/drop_in/clients"

_PATH = f"{os.environ['PATH']}:/usr/sbin"


def _edited(recipe, changes):
    text = recipe.read_text()
    for old, new in changes.items():
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


@contextlib.contextmanager
def _running(port, program, *arguments, **environment):
    found = shutil.which(program, path=_PATH)
    assert found, f"{program} is missing; `make test` installs it"
    process = subprocess.Popen([found, *map(str, arguments)], env={"PATH": _PATH, **environment})

    def listening():
        assert process.poll() is None, f"{program} ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        until(listening)
        yield
    finally:
        process.kill()
        process.wait()


def nginx(folder, port, service, site, token="", files=None, rules=""):
    recipe = _edited(
        NGINX,
        {
            "127.0.0.1:3000": f"127.0.0.1:{service}",
            "listen 8080": f"listen 127.0.0.1:{port}",
            "proxy_pass http://127.0.0.1:8000;": (
                f"root {files}; try_files $uri /index.html;" if files else f"proxy_pass http://127.0.0.1:{site};"
            ),
            "location / {": f"{rules}\nlocation / {{",
            'Token ""': f'Token "{token}"',
            "timeout 15s": "timeout 80s",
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
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {temporary}\n{recipe}}}")
    return _running(port, "nginx", "-p", folder, "-c", "nginx.conf")


def caddy(folder, port, service, site, token="", files=None, rules=""):
    static = f"root * {files}\ntry_files {{path}} /index.html\nfile_server"
    proxied = "reverse_proxy 127.0.0.1:8000 {\n\t\timport stranger\n\t}"
    recipe = _edited(
        CADDY,
        {
            "127.0.0.1:3000": f"127.0.0.1:{service}",
            "www.example.com": f"http://127.0.0.1:{port}",
            "\thandle {": f"{rules}\n\thandle {{",
            proxied: static if files else proxied.replace("8000", str(site)),
            "timeout 15s": "timeout 80s",
            "status\n\t\t\timport site": "\n" + (f"{static} {{\nstatus 200\n}}" if files else "import site"),
        },
    )
    (folder / "Caddyfile").write_text(f"{{\nadmin off\ndefault_bind 127.0.0.1\n}}\n{recipe}")
    secret = {"TRUEPAGE_TOKEN": token} if token else {}
    return _running(port, "caddy", "run", "--config", folder / "Caddyfile", HOME=str(folder), **secret)


def npm_client(name, port, service, site, token=""):
    assert (CLIENTS / "node_modules").exists(), "the npm clients are missing; `make test` installs them"
    return _running(port, "node", CLIENTS / "edge.cjs", name, port, f"http://127.0.0.1:{service}", site, token)


def asgi(folder, port, service, site, token=""):
    """Starlette, on the server that truepage itself depends on."""
    (folder / "edge.py").write_text(f"""
from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Route
from truepage.middleware import AsgiMiddleware
from support.service import ask

def site(request):
    seen = {{name: request.headers.get(name, "") for name in ("X-Forwarded-For", "X-Real-IP")}}
    reply = ask({site}, request.scope["raw_path"].decode(), request.method, seen | {{"X-Peer": request.client.host}})
    return HTMLResponse(reply.body, reply.status)

app = Starlette(routes=[Route("/{{path:path}}", site, methods=["GET", "POST"])])
app.add_middleware(AsgiMiddleware, service="http://127.0.0.1:{service}", token={token!r}, timeout=80)

import asyncio
from granian.server.embed import Server
asyncio.run(Server(app, port={port}, interface="asginl").serve())
""")
    return _running(port, sys.executable, folder / "edge.py", PYTHONPATH=f"{ROOT / 'src'}:{ROOT / 'tests'}")


@contextlib.contextmanager
def wsgi(_folder, port, service, site, token=""):
    class Server(ThreadingMixIn, simple_server.WSGIServer):
        daemon_threads = True

    class Handler(simple_server.WSGIRequestHandler):
        def get_environ(self):
            return super().get_environ() | {"RAW_URI": self.path}

    def app(environ, start_response):
        names = {"X-Forwarded-For": "HTTP_X_FORWARDED_FOR", "X-Real-IP": "HTTP_X_REAL_IP", "X-Peer": "REMOTE_ADDR"}
        seen = {name: environ.get(key, "") for name, key in names.items()}
        reply = ask(site, environ["RAW_URI"], environ["REQUEST_METHOD"], seen)
        start_response(f"{reply.status} Site", [("Content-Type", "text/html")])
        return [reply.body]

    wrapped = WsgiMiddleware(app, f"http://127.0.0.1:{service}", token=token, timeout=80)
    with simple_server.make_server("127.0.0.1", port, wrapped, Server, Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield
        finally:
            server.shutdown()
