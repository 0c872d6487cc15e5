"""Commands to try while the demo keeps serving."""

import shlex
import shutil
import sys
from pathlib import Path

from truepage.demo.stage import Stage


async def invite(stage: Stage) -> None:
    terminal, path = stage.terminal, stage.featured.path
    truepage, settings = _own_command(), shlex.quote(str(stage.settings_file))
    terminal.heading("Try it in another terminal, or open the two URLs in a browser")
    terminal.command("The shop's own reply, an empty shell:", f"curl {stage.shop.url}{path}")
    terminal.command("The finished page:", f"curl -i {stage.crawler_url}{path}")
    terminal.command("What is stored:", f"{truepage} status -c {settings}")
    terminal.command(
        "Why a page gets its answer:", f"{truepage} explain -c {settings} \\\n      {stage.shop.url}{path}"
    )
    terminal.heading("Serving until Ctrl-C, which also removes the demo's store.")


def _own_command() -> str:
    """`make demo` runs from an environment that is not on the user's PATH."""
    script = Path(sys.executable).with_name("truepage")
    if not script.exists():
        return "truepage" if shutil.which("truepage") else f"{shlex.quote(sys.executable)} -m truepage"
    if shutil.which("truepage") == str(script):
        return "truepage"
    here = Path.cwd()
    return shlex.quote(str(script.relative_to(here) if script.parent.parent.parent == here else script))
