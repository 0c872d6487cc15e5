"""A private certificate authority, made with openssl."""

import ssl
import subprocess

_NEW = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"


class Authority:
    def __init__(self, folder, name="ca"):
        self._folder, self._name = folder, name
        self.file = self._make(name, "-addext keyUsage=critical,keyCertSign")

    def server(self, name="IP:127.0.0.1", self_signed=False):
        """The TLS context of a server whose certificate this authority signed for that name."""
        signed = "" if self_signed else f"-CA {self._name}.pem -CAkey {self._name}.key"
        certificate = self._make("server", f"{signed} -addext basicConstraints=CA:FALSE -addext subjectAltName={name}")
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        return context

    def _make(self, name, options):
        command = f"{_NEW} -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
        subprocess.run(command.split(), cwd=self._folder, check=True, capture_output=True)
        return self._folder / f"{name}.pem"
