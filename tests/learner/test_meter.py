import time

import pytest

from autoeg_learner.meter import Meter


def test_only_waits_between_the_first_and_the_last_update_count(monkeypatch):
    now, meter = [0.0], Meter()
    with monkeypatch.context() as patch:
        patch.setattr(time, "perf_counter", lambda: now[0])
        for waiting, updating in [(100, 3), (1, 3), (2, 4)]:
            with meter:
                now[0] += waiting
            now[0] += updating
            meter.count_update()
        with meter:
            now[0] += 100
    assert (meter.service_share, meter.updates_per_second) == pytest.approx((0.3, 0.2))
