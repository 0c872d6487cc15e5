"""Installs truepage outside the checkout, from a wheel and from a git URL, and crawls the demo of each.

The wheel is built from the work tree, and the git URL names the last commit.
"""

import contextlib
import re
import signal
import subprocess
import sys
import tempfile
import threading
import urllib.request
from collections.abc import Iterator
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
PIP = ("-m", "pip", "--quiet", "--disable-pip-version-check")
PATIENCE = 180


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="truepage-package-") as temporary:
        folder = Path(temporary)
        print("check-package: building a wheel", flush=True)
        run(sys.executable, *PIP, "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT)
        sources = {"wheel": str(next(folder.glob("*.whl"))), "git": f"git+{CHECKOUT.as_uri()}"}
        for name, source in sources.items():
            print(f"check-package: installing {source}", flush=True)
            environment = folder / name
            run(sys.executable, "-m", "venv", environment)
            run(environment / "bin/python", *PIP, "install", "--constraint", CHECKOUT / "requirements/dev.txt", source)
            with demo_in(environment) as crawler_url:
                crawl(crawler_url)
            print(f"check-package: installed from {name}, the demo runs and serves a rendered page", flush=True)


def run(*command: str | Path) -> None:
    if subprocess.run(command, check=False).returncode:
        sys.exit(f"check-package: this failed: {' '.join(map(str, command))}")


@contextlib.contextmanager
def demo_in(environment: Path) -> Iterator[str]:
    """Yields the crawler port's URL once the tour has ended."""
    command = [str(environment / "bin/truepage"), "demo"]
    with subprocess.Popen(command, cwd=environment, stdout=subprocess.PIPE, encoding="utf-8") as demo:
        watchdog = threading.Timer(PATIENCE, demo.kill)
        watchdog.start()
        try:
            assert demo.stdout
            story = ""
            while "Ctrl-C" not in story and (line := demo.stdout.readline()):
                story += line
            if "Ctrl-C" not in story or not (address := re.search(r"truepage +(http://\S+)", story)):
                sys.exit(f"check-package: the demo did not finish its tour. It printed:\n{story}")
            yield address[1]
        finally:
            demo.send_signal(signal.SIGINT)
            demo.wait()
            watchdog.cancel()
    if demo.returncode:
        sys.exit(f"check-package: the demo ended with status {demo.returncode}")


def crawl(crawler_url: str) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    expected = {"/product/prd-103/morning-mug": "<h1>Morning Mug</h1>", "/assets/shop.css": ".product"}
    for path, content in expected.items():
        with direct.open(crawler_url + path, timeout=60) as reply:
            if content not in reply.read().decode():
                sys.exit(f"check-package: {path} lacks {content} (Cache-Status: {reply.headers['Cache-Status']})")


if __name__ == "__main__":
    main()
