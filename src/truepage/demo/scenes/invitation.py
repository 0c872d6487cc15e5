"""Prints commands to try while the demo keeps serving."""

import shlex
import shutil
import sys
from pathlib import Path

from truepage.admin.credentials import SESSION_LASTS, sign_in_link
from truepage.demo import backstage
from truepage.demo.settings import CHECK_SECONDS, SWEEP_SECONDS
from truepage.demo.stage import Stage


async def invite(stage: Stage) -> None:
    terminal, path = stage.terminal, stage.featured.path
    truepage, settings = _own_command(), shlex.quote(str(stage.settings_file))
    terminal.heading("Try it in another terminal")
    terminal.command("The shop's own reply, an empty shell:", f"curl {stage.shop.url}{path}")
    terminal.command("The finished page:", f"curl -i {stage.crawler_url}{path}")
    terminal.command("What is stored:", f"{truepage} status -c {settings}")
    explain = f"{truepage} explain -c {settings} \\\n      {stage.shop.url}{path}"
    terminal.command("Why a page gets its answer:", explain)
    link = sign_in_link(stage.settings.admin.listen, stage.service.token(), SESSION_LASTS)
    terminal.heading("Or in a browser")
    terminal.command("Change a price or a name, and watch what follows:", stage.shop.url + backstage.PATH)
    terminal.command("The console, signed in:", link)
    terminal.heading("Crawlers keep coming, and the shop keeps changing")
    terminal.say(f"A sweep runs every {SWEEP_SECONDS} s, and a check of a page is valid for {CHECK_SECONDS} s.")
    terminal.say("Serving until Ctrl-C, which also removes the demo's store.")


def _own_command() -> str:
    """`make demo` runs from an environment that is not on the user's PATH."""
    script = Path(sys.executable).with_name("truepage")
    if not script.exists():
        return "truepage" if shutil.which("truepage") else f"{shlex.quote(sys.executable)} -m truepage"
    if shutil.which("truepage") == str(script):
        return "truepage"
    here = Path.cwd()
    return shlex.quote(str(script.relative_to(here) if script.parent.parent.parent == here else script))
