"""Installs truepage outside the checkout, from a wheel and from a git URL, and crawls the demo of each.

The wheel is built from the work tree, and the git URL names the last commit. The wheel is installed twice: with the
pinned dependencies, and with the lowest that pyproject.toml allows. Arguments choose among `wheel`, `git` and `lowest`.
"""

import contextlib
import html
import re
import signal
import subprocess
import sys
import tempfile
import threading
import tomllib
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
PINNED, LOWEST = CHECKOUT / "requirements/dev.txt", CHECKOUT / "requirements/lowest.txt"
PIP = ("-m", "pip", "--quiet", "--disable-pip-version-check")
PATIENCE = 180


def main() -> None:
    check_minimums()
    with tempfile.TemporaryDirectory(prefix="truepage-package-") as temporary:
        folder = Path(temporary)
        print("check-package: building a wheel", flush=True)
        run(sys.executable, *PIP, "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT)
        wheel = str(next(folder.glob("*.whl")))
        installs = {"wheel": (wheel, PINNED), "git": (f"git+{CHECKOUT.as_uri()}", PINNED), "lowest": (wheel, LOWEST)}
        for name in sys.argv[1:] or installs:
            source, pins = installs[name]
            print(f"check-package: installing {source} with {pins.relative_to(CHECKOUT)}", flush=True)
            environment = folder / name
            run(sys.executable, "-m", "venv", environment)
            run(environment / "bin/python", *PIP, "install", "--constraint", pins, source)
            with demo_in(environment) as (crawler_url, sign_in_link):
                crawl(crawler_url)
                open_console(sign_in_link)
            print(f"check-package: {name}: the demo runs, serves a rendered page and shows the console", flush=True)


def check_minimums() -> None:
    """A minimum below its pin would be a claim that nothing has tested."""
    pins = dict(re.findall(r"^([\w-]+)==(\S+)", LOWEST.read_text(), re.MULTILINE))
    for dependency in tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]:
        if not (declared := re.match(r"([\w.-]+)>=([\d.]+)", dependency)):
            sys.exit(f"check-package: give {dependency} a minimum in pyproject.toml, as name>=version")
        pin = pins.get(re.sub(r"[._]", "-", declared[1].lower()), "no version")
        if re.sub(r"(\.0)+$", "", pin) != re.sub(r"(\.0)+$", "", declared[2]):
            sys.exit(
                f"check-package: pyproject.toml has {dependency}, but {LOWEST.name} pins {pin}. "
                "Renew the pins, or raise the minimum to the lowest release that can be installed"
            )


def run(*command: str | Path) -> None:
    if subprocess.run(command, check=False).returncode:
        sys.exit(f"check-package: this failed: {' '.join(map(str, command))}")


@contextlib.contextmanager
def demo_in(environment: Path) -> Iterator[tuple[str, str]]:
    """Yields the crawler port's URL and the console's sign-in link once the tour has ended."""
    command = [str(environment / "bin/truepage"), "demo"]
    with subprocess.Popen(command, cwd=environment, stdout=subprocess.PIPE, encoding="utf-8") as demo:
        watchdog = threading.Timer(PATIENCE, demo.kill)
        watchdog.start()
        try:
            assert demo.stdout
            story = ""
            while "Ctrl-C" not in story and (line := demo.stdout.readline()):
                story += line
            address, link = re.search(r"truepage +(http://\S+)", story), re.search(r"http://\S+/sign-in\S+", story)
            if "Ctrl-C" not in story or not address or not link:
                sys.exit(f"check-package: the demo did not finish its tour. It printed:\n{story}")
            yield address[1], link[0]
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


def open_console(sign_in_link: str) -> None:
    """Signs in, and opens each of the console's pages."""
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())

    def links_on(path: str) -> set[str]:
        with browser.open(urllib.parse.urljoin(sign_in_link, path), timeout=60) as reply:
            page = reply.read().decode()
        if "/sign-out" not in page:
            sys.exit(f"check-package: the console did not show {path}")
        return set(map(html.unescape, re.findall(r'<a [^>]*href="(/[^"]*)"', page)))

    links_on(sign_in_link)
    for path in ("/traffic", "/probe", "/queue"):
        links_on(path)
    links_on(min(link for link in links_on("/pages") if link.startswith("/url?")))


if __name__ == "__main__":
    main()
