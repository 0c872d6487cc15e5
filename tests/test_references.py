import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = runpy.run_path(str(ROOT / "scripts/write_references.py"))["PAGES"]


@pytest.mark.parametrize("name", PAGES)
def test_the_reference_is_current(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == PAGES[name](), "run `make docs`"
