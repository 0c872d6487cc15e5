"""The alert rules, run by Prometheus's own promtool."""

import json
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

RULES = Path(__file__).parents[1] / "deploy/alerts.yml"
UP, REFUSED = 'up{job="truepage"}', 'truepage_refusals_total{reason="ignored-domain"}'
HOURS = 3
STEPS = 60 * HOURS


def steady(value):
    return f"{value}+0x{STEPS}"


def rising(a_minute):
    return f"0+{a_minute}x{STEPS}"


HEALTHY = {
    UP: steady(1),
    "truepage_store_up": steady(1),
    "truepage_renderers": steady(4),
    "truepage_sweep_progress": steady(1),
    "truepage_serves_total": rising(10),
    REFUSED: rising(1),
}
CASES = {
    "TruepageDown": {UP: steady(0)},
    "TruepageAbsent": {"truepage_store_up": None},
    "TruepageJobFailing": {"truepage_failing_jobs": steady(1)},
    "TruepageStoreDown": {"truepage_store_up": steady(0)},
    "TruepageStoreFull": {"truepage_store_full": steady(1)},
    "TruepageNoRenderer": {"truepage_renderers": steady(0)},
    "TruepageRefusingCrawlers": {'truepage_refusals_total{reason="loop"}': rising(10)},
    "TruepageRefusingItsSite": {"truepage_serves_total": None},
    "TruepageSiteIncident": {"truepage_incidents": steady(1)},
    "TruepageWrongPagesWaiting": {"truepage_wrong_copies": steady(200), "truepage_oldest_wrong_seconds": steady(4000)},
    "TruepageQueueBehind": {"truepage_oldest_due_seconds": steady(30_000)},
    "TruepageLeftPaused": {"truepage_queue_paused": steady(1)},
    "TruepageSweepStalled": {"truepage_sweep_progress": steady(0.5)},
    "TruepageSweepOverdue": {"truepage_sweep_overdue_seconds": steady(4000)},
    "TruepageFieldDisarmed": {"truepage_disarmed_fields": steady(1)},
    "TruepageReloadFailed": {"truepage_reload_failed": steady(1)},
}


def test_every_alert_has_a_case():
    [group] = YAML().load(RULES)["groups"]
    assert {rule["alert"] for rule in group["rules"]} == CASES.keys()


@pytest.mark.parametrize("alert", [None, *CASES])
def test_each_fault_fires_its_own_alert_and_no_other(alert, tmp_path):
    series = HEALTHY | CASES.get(alert, {})
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items() if values],
        "promql_expr_test": [
            {
                "expr": 'max by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": f"{HOURS}h",
                "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
            }
        ],
    }
    (file := tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case]}))
    run = subprocess.run(["promtool", "test", "rules", file], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
