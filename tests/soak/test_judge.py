import pytest

from soak.judge import judge

STEADY = {"resident_mib": 120, "cached_mib": 50, "descriptors": 10, "open_inputs": 30, "held": {}}


def verdict(peak_mib=300, **series):
    rounds = [STEADY | {name: values[at] for name, values in series.items()} for at in range(4)]
    return judge(rounds, peak_mib, 256, "cpu")


def test_warming_up_and_cached_buffers_pass():
    assert verdict(resident_mib=[60, 120, 125, 130]) == []
    assert verdict(resident_mib=[120, 160, 200, 240], cached_mib=[50, 90, 130, 170]) == []


@pytest.mark.parametrize(
    ("series", "failure"),
    [
        ({"resident_mib": [120, 137, 154, 171]}, "uncached_mib grew"),
        ({"descriptors": [10, 13, 16, 19]}, "descriptors grew"),
        ({"open_inputs": [30, 70, 110, 150]}, "open_inputs grew"),
        ({"held": [{}, {"spool_bytes": 1}, {}, {}]}, "held at rest"),
        ({"peak_mib": 407}, "the peak of 407 MiB"),
    ],
)
def test_a_leak_fails(series, failure):
    (found,) = verdict(**series)
    assert found.startswith(failure)


def test_too_few_rounds_do_not_pass():
    assert judge([STEADY] * 3, 300, 256, "cpu") == ["judging growth needs 4 rounds"]
