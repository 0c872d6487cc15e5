import pytest

from truepage.whole_site.addresses import FOLDER_ORIGIN, Addresses
from truepage.whole_site.settings import for_one_run

SITE, API = "http://localhost:4173", "http://127.0.0.1:8080"


@pytest.mark.parametrize(
    ("site", "more", "rates"),
    [
        (SITE, "", {SITE: 1000, API: 1000}),
        ("https://example.com", "", {API: 1000}),
        (SITE, f"changeProbe: {{hostRates: {{'{API}': 2}}}}", {SITE: 1000, API: 2}),
        (SITE, f"origin: {{hosts: {{'{SITE}': {{connectTo: 'example.com:80'}}}}}}", {API: 1000}),
        (SITE, "changeProbe: {ratePerSecond: 2}", {}),
        (None, "changeProbe: {ratePerSecond: 2}", {FOLDER_ORIGIN: 1000}),
    ],
)
def test_only_this_machine_is_checked_at_full_speed(tmp_path, site, more, rates):
    (file := tmp_path / "export.yaml").write_text(f"render: {{allowPrivate: ['{API}', 'http://10.0.0.5']}}\n{more}")
    settings = for_one_run(file, Addresses.of(site, None), None if site else "127.0.0.1:1234")
    assert settings.change_probe.host_rates == rates
