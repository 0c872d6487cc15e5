import pytest
from hypothesis import settings
from support.site import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def host():
    """host(files) starts a loopback site."""
    sites = []

    def start(files=None, **options):
        sites.append(Site(files, **options))
        return sites[-1]

    yield start
    for site in sites:
        site.close()
