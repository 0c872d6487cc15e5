"""Writes the demo's settings file."""

import socket
from pathlib import Path

from ruamel.yaml import YAML

from truepage.config.reading import DEFAULT_FILE, Document, Source, merged
from truepage.config.settings import Admin, Settings
from truepage.config.values import HostPort
from truepage.errors import UserError
from truepage.node.ports import check_free

# These describe this machine. The rest of a user's file describes their sites, or holds their secrets.
_INHERITED = {
    "listen": (),
    "workers": (),
    "logLevel": (),
    "admin": ("listen",),
    "render": ("chromium", "concurrency", "timeout", "lease"),
}

SWEEP_SECONDS, CHECK_SECONDS, DEPLOY_CHECK_SECONDS = 30, 10, 3


def write_settings(folder: Path, shop_url: str, config: Path | None, overrides: Document) -> Path:
    own: Document = {
        "sites": [shop_url],
        "store": str(folder / "store"),
        "ingress": {
            # The story should be the same on a busy machine.
            "renderWait": "60s",
            "routes": [
                {
                    "label": "product",
                    "pathPattern": "^/product/",
                    "entityPrefix": "^/product/prd-[^/]+/",
                    "entityServe": True,
                },
                {"label": "category", "pathPattern": "^/category/"},
                {"label": "files", "pathPattern": r"^/(assets/|api/|backstage|sitemap\.xml$)", "mode": "passthrough"},
            ],
            "entityGate": {"dryRun": False},
            "entityServe": {"dryRun": False},
        },
        # A visitor may rename one product twice in a minute.
        "entities": {"adopt": {"dryRun": False, "retryAfter": "1s"}},
        # There is no rule. These only make the story quicker.
        "changeProbe": {"ratePerSecond": 200, "deployCheck": {"interval": f"{DEPLOY_CHECK_SECONDS}s"}},
    }
    theirs = Source(config, own).read().document
    inherited = {
        name: {key: value[key] for key in keys if key in value} if keys else value
        for name, keys in _INHERITED.items()
        if (value := theirs.get(name)) is not None
    }
    document = _with_ports(merged(own | {"logLevel": "warning"} | inherited, overrides))
    # This is checked before it is written, so that a mistake on the command line isn't reported at a line of our file.
    settings = Source(None, document).read().settings
    check_free(settings.listen, "--listen")
    check_free(settings.admin.listen, "--admin-listen")
    path = folder / DEFAULT_FILE
    YAML().dump(document, path)
    return path


def speed_up_checks(path: Path) -> None:
    """Makes checks run every few seconds. If they did so from the start, a sweep could get ahead of the story."""
    quick = {
        "sweep": {"interval": f"{SWEEP_SECONDS}s"},
        "serveCheck": {"maxAge": f"{CHECK_SECONDS}s"},
        "canary": {"interval": "5m"},
    }
    draft = path.with_suffix(".new")
    YAML().dump(merged(YAML(typ="safe").load(path), {"changeProbe": quick}), draft)
    draft.replace(path)


def _with_ports(document: Document) -> Document:
    crawler, admin = document.get("listen"), document.get("admin", {}).get("listen")
    crawler = crawler or _free_address(Settings.model_fields["listen"].default, other_than=admin)
    admin = admin or _free_address(Admin.model_fields["listen"].default, other_than=crawler)
    return merged(document, {"listen": crawler, "admin": {"listen": admin}})


def _free_address(usual: str, other_than: str | None) -> str:
    host, _, port = usual.partition(":")
    while str(other_than).endswith(f":{port}") or not _is_free(HostPort(host, int(port))):
        with socket.create_server((host, 0)) as server:
            port = str(server.getsockname()[1])
    return f"{host}:{port}"


def _is_free(address: HostPort) -> bool:
    try:
        check_free(address, "listen")
    except UserError:
        return False
    return True
