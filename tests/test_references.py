import re
import runpy
from pathlib import Path

import pytest
import typer
from ruamel.yaml import YAML

from truepage.cli.main import app
from truepage.config.reading import Source
from truepage.metrics.instruments import DECLARED

ROOT = Path(__file__).parents[1]
SCRIPT = runpy.run_path(str(ROOT / "scripts/write_references.py"))
PAGES = SCRIPT["PAGES"]


@pytest.mark.parametrize("name", PAGES)
def test_the_reference_is_current(name):
    assert (SCRIPT["DOCS"] / name).read_text("utf-8") == PAGES[name](), "run `make docs`"


@pytest.mark.parametrize("path", SCRIPT["RECIPES"], ids=lambda path: path.parent.name)
def test_the_recipe_is_current(path):
    assert path.read_text("utf-8") == SCRIPT["recipe_text"](path), "run `make docs`"


def test_no_recipe_keeps_a_list_of_its_own():
    naming = [path for path in ROOT.glob("deploy/*/*") if path.is_file() and b"googlebot" in path.read_bytes().lower()]
    assert len(naming) >= 2 and all("<crawlers>" in path.read_text("utf-8") for path in naming)


@pytest.mark.parametrize(
    "example",
    [
        pytest.param(example, id=f"{page.name}-{number}")
        for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
        for number, example in enumerate(re.findall(r"```yaml\n( *sites:.*?) *```", page.read_text("utf-8"), re.DOTALL))
    ],
)
def test_an_example_of_settings_is_valid(example, tmp_path, monkeypatch):
    for name in re.findall(r"\$\{(\w+)\}", example):
        monkeypatch.setenv(name, "0123456789abcdef")
    (tmp_path / "truepage.yaml").write_text(example)
    assert Source(tmp_path / "truepage.yaml").read().warnings == []


def test_the_docs_name_every_command_and_only_options_that_exist():
    options = {
        name: {"--help", *(spelling for option in command.params for spelling in option.opts)}
        for name, command in typer.main.get_command(app).commands.items()
    }
    rows = re.findall(
        r"^\| `(\w+)([^`]*)`", (ROOT / "docs/reference/commands.md").read_text("utf-8").split("## `")[0], re.M
    )
    assert {name for name, _ in rows} - {"truepage"} == options.keys()
    text = "\n".join(page.read_text("utf-8") for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
    uses = [*rows, *re.findall(r"(?:^ *|`)truepage (\w+)([^`#\n]*)", text, re.M)]
    named = {(name, option) for name, rest in uses if name in options for option in re.findall(r"--[\w-]+", rest)}
    assert len(named) > 15 and {(name, option) for name, option in named if option not in options[name]} == set()


def test_the_alert_rules_name_only_metrics_that_exist():
    [group] = YAML().load(ROOT / "deploy/alerts.yml")["groups"]
    named = {name for rule in group["rules"] for name in re.findall(r"truepage_(\w+)", rule["expr"])}
    assert len(named) > 10 and named <= DECLARED.keys()
