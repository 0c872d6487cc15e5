"""Saves a test the start of a service, and of an interpreter for each command."""

import contextlib

from typer.testing import CliRunner

from support.service import Service
from truepage.cli.main import app


@contextlib.contextmanager
def running(tmp_path_factory, sites, roles=None, **settings):
    """Starts a service for a whole module's tests."""
    service = Service(tmp_path_factory.mktemp("shared") / "node", {"sites": sites, **settings}, roles)
    try:
        service.start()
        yield service
        service.stop()
    finally:
        service.kill()
    assert "Traceback" not in service.log, service.log


def printed(service, *arguments):
    """Runs a command that operates the service, in this process."""
    with contextlib.chdir(service.folder):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout
