import subprocess
from pathlib import Path

import yaml

from tests.deploy.local.chart import CHART, Release


def test_the_alerts_fire_when_they_should_and_only_then():
    cases = Path(__file__).with_name("alert_cases.yaml")
    result = subprocess.run(["promtool", "test", "rules", cases], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_chart_installs_those_rules_under_the_labels_that_prometheus_selects():
    release = Release({"prometheusRule": {"enabled": True, "labels": {"release": "watcher"}}})
    (rule,) = release.of("PrometheusRule").values()
    assert rule["spec"] == yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    assert rule["metadata"]["labels"]["release"] == "watcher"
