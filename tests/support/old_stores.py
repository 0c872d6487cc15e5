"""What scripts/write_store_fixture.py and the test of its stores agree on."""

import hashlib
from importlib.resources import files
from pathlib import Path

from support.shop import armed

FOLDER = Path(__file__).parent.parent / "fixtures/stores"
TOKEN = "a-fixtures-token"
NEW_PRICE = 22
OTHER_SITE = "https://other.test"
SETTINGS = armed()
SETTINGS["ingress"]["routes"].append(
    {"label": "kept", "pathPattern": "^/(raw|negative)", "onMiss": "origin", "rawCache": True, "negativeCache": True}
)


def migration_hashes():
    paths = sorted((files("truepage.db") / "migrations").iterdir(), key=lambda path: path.name)
    return {path.name: hashlib.sha256(path.read_text("utf-8").encode()).hexdigest() for path in paths}
