"""Makes the browser trust the certificate authorities that our other requests trust.

On Linux, Chromium ignores OpenSSL's store. Besides its own roots, it reads an NSS database in its home folder.
"""

import shutil
import ssl
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import structlog

from truepage.config.values import PEM_CERTIFICATE
from truepage.errors import UserError

_PUBLIC_ROOTS = Path("/usr/share/ca-certificates/mozilla")
_IMPORT_LIMIT = 20

log = structlog.get_logger()


def install(ca: str | None, home: Path) -> bool:
    """Writes a database of `ca` and the machine's own authorities under `home`, and says whether it did. It blocks."""
    if sys.platform != "linux":
        return False
    if not (certutil := shutil.which("certutil")):
        if ca:
            raise UserError("origin.ca needs certutil to reach the browser. Install libnss3-tools (or nss-tools).")
        return False
    if not (certificates := [*PEM_CERTIFICATE.findall(ca or ""), *_added_to_machine()]):
        return False
    folder = home / ".pki/nssdb"
    commands = ["-N --empty-password"]
    try:
        folder.mkdir(parents=True)
        for number, certificate in enumerate(dict.fromkeys(certificates)):
            (folder / f"{number}.pem").write_text(certificate)
            commands.append(f"-A -n truepage-{number} -t {_trust_flag(certificate)},, -a -i {number}.pem")
        (folder / "commands").write_text("\n".join(commands) + "\n")
        batch = [certutil, "-B", "-d", f"sql:{folder}", "-i", "commands"]
        subprocess.run(
            batch, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=_IMPORT_LIMIT
        )
    except (OSError, subprocess.SubprocessError) as error:
        why = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip() or error
        if ca:
            raise UserError(f"certutil could not give origin.ca to the browser: {why}") from None
        log.warning("the browser trusts only its own certificate authorities, as certutil failed", why=str(why))
        return False
    return True


def _trust_flag(certificate: str) -> str:
    """NSS trusts an authority by `C`, and a server's own self-signed certificate by `P`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=certificate)
    return "C" if context.cert_store_stats()["x509_ca"] else "P"


def _added_to_machine() -> set[str]:
    """Leaves out the public roots, for which the browser has a stricter list of its own."""
    paths = ssl.get_default_verify_paths()
    files = [Path(paths.cafile)] if paths.cafile else []
    files += Path(paths.capath).glob("*.[0-9]") if paths.capath else []
    return _certificates(files) - _certificates(list(_PUBLIC_ROOTS.glob("*.crt")))


def _certificates(files: list[Path]) -> set[str]:
    found: set[str] = set()
    for file in files:
        with suppress(OSError):
            found.update(PEM_CERTIFICATE.findall(file.read_text("ascii", errors="replace")))
    return found
