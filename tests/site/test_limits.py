"""A limit is never guessed, and a rule that could never raise is refused."""

import pytest

from minewater.core.errors import UserError
from tests.support.daemon import run_cli
from tests.support.timeline import make_site


def rule(signal, keys):
    return f'[stations.sump]\n[[rules]]\nid = "r"\nsignal = "{signal}"\n{keys}\n'


@pytest.mark.parametrize(
    ("signal", "keys", "name", "limit"),
    [
        ("Se", 'above = "50 ug/L"', "Se", 0.05),
        ("selenium, total", 'above = "0.05mg/l"', "Se_total", 0.05),
        ("Dissolved Arsenic (µg/L)", "above = 10", "As_dissolved", 0.01),
        ("Se", "above = 0", "Se", 0),
        ("Se", 'baseline = "30d"\nabove = 3', "Se", 3),
        ("Sulfate", "above = 500", "SO4", 500),
        ("Conductivity", 'above = "2.5 mS/cm"', "EC", 2500),
        ("flow.forecast.high", 'above = "360 m3/h"', "flow.forecast.high", 0.1),
        ("Level (ft)", "below = 10", "level_m", 3.048),
        ("Na+K", "above = 100", "Na+K", 100),
        ("pump-2", "above = 1", "pump-2", 1),
    ],
)
def test_a_limit_is_kept_in_the_standard_unit(signal, keys, name, limit):
    ((condition,),) = (own.conditions for own in make_site(rule(signal, keys)).rules)
    assert (condition.signal, condition.limit) == (name, pytest.approx(limit))


@pytest.mark.parametrize(
    ("signal", "keys", "message"),
    [
        ("Se", "above = 50", 'write above = "50 mg/L" or above = "50 ug/L"'),
        ("Arsenic", "above = 0.01", 'above = "0.01 mg/L"'),
        ("Se", 'above = "50 ug/L"\nclear = 40', 'as in "40 ug/L"'),
        ("Se", 'above = "50 m3/h"', "cannot be in 'm3/h'"),
        ("Se", 'above = "lots"', "is no limit"),
        ("SO4", 'above = "1,500 mg/L"', "is no limit"),
        ("Se", 'baseline = "7d"\nabove = "3 ug/L"', "takes no unit"),
        ("Nitrate", "above = 10", 'write signal = "NO3_N"'),
        ("Se * flow_m3s", "above = 1", "is a formula"),
        ("SO4/Cl", "above = 1", "is a formula"),
        ("source.probability.goaf", 'above = "50 mg/L"', "it has no unit"),
    ],
)
def test_a_limit_that_could_mean_two_things_is_refused(signal, keys, message):
    with pytest.raises(UserError) as refusal:
        make_site(rule(signal, keys))
    assert message in str(refusal.value) and "rule 'r'" in str(refusal.value)


def test_a_sensor_s_range_takes_units_and_spellings():
    site = make_site('[stations.sump.sensors.Discharge]\nrange = ["0 L/s", "500 L/s"]')
    assert site.stations["sump"].sensors["flow_m3s"].range == (0, 0.5)


def test_check_refuses_a_name_that_a_column_would_not_keep(tmp_path):
    path, head = tmp_path / "site.toml", '[site]\nname = "Test"\ntimezone = "UTC"\n'
    path.write_text(head + rule("Flow", "above = 3"))
    assert 'Write signal = "flow_m3s"' in run_cli("check", path, ok=False).stderr
    declared = rule("Flow", "above = 3").replace("\n", '\nmeasures = ["Flow"]\n', 1)
    path.write_text(head + declared)
    assert "is valid" in run_cli("check", path).stdout
