"""Fractions, spellings and units: a rule means what its permit means."""

import pytest

from minewater.core.events import Alarm
from minewater.core.readings import Reading, Rejected

QUIET = "[builtin.change]\nenabled = false\n[builtin.silent]\nenabled = false\n"


def site(signal, keys='above = "50 ug/L"', about=""):
    return f'{about}\n[stations.sump]\n{QUIET}[[rules]]\nid = "r"\nsignal = "{signal}"\n{keys}\n'


def states(line):
    return [state for state, _ in line.alarms("r")]


def last(line, kind):
    return [event for event in line.events if isinstance(event, kind)][-1]


def test_both_fractions_are_kept_and_a_rule_on_the_substance_watches_either(timeline):
    line = timeline(site("Selenium"))
    line.read(0, Se_total=0.072)
    line.read(1, **{"Selenium, total (ug/L)": 72, "Selenium, dissolved (ug/L)": 41})
    assert last(line, Reading).values == {"Se_total": 0.072, "Se_dissolved": 0.041}
    line.read(2, Se_dissolved=0.01)
    assert states(line) == ["raised"]
    line.read(3, Se_total=0.02, Se_dissolved=0.01)
    line.read(4, Se_dissolved=0.06)
    assert states(line) == ["raised", "cleared", "raised"]
    assert line.message("r") == "Se_dissolved is 60 µg/L, above 50"


def test_a_station_that_only_has_dissolved_results_clears_on_them(timeline):
    line = timeline(site("Se"))
    line.read(0, Se_dissolved=0.06)
    line.read(1, Se_dissolved=0.01)
    assert states(line) == ["raised", "cleared"]


@pytest.mark.parametrize("other", ["Se_dissolved", "Se"])
def test_a_part_raises_a_limit_on_the_total_and_never_clears_it(timeline, other):
    line = timeline(site("Total selenium"))
    line.read(0, **{other: 0.06})
    line.read(1, **{other: 0.001})
    assert states(line) == ["raised"]
    line.read(2, Se_total=0.01)
    assert states(line) == ["raised", "cleared"]


def test_a_high_total_says_nothing_against_a_low_dissolved_result(timeline):
    line = timeline(site("Fe_dissolved", 'above = "1 mg/L"'))
    line.read(0, Fe_total=9, Fe_dissolved=0.2)
    assert states(line) == []


def test_a_fraction_below_detection_that_cannot_be_judged_is_reported(timeline):
    line = timeline(site("Se"))
    line.read(0, Se_total="<0.2")
    assert line.standing() == {"sensor-fault"}


def test_nitrate_as_n_and_as_no3_are_one_series(timeline):
    line = timeline(site("Nitrate as N", "above = 10"))
    line.read(0, **{"Nitrate (mg/L as NO3)": 40})
    assert last(line, Reading).values == {"NO3_N": pytest.approx(9.036, abs=0.001)}
    line.read(1, **{"Nitrate (mg/L as NO3)": 50})
    line.read(2, **{"NO3-N": 3})
    assert line.alarms("r") == [("raised", 1), ("cleared", 2)]


def test_nitrate_with_no_basis_is_not_guessed_and_its_rule_says_so(timeline):
    line = timeline(site("NO3_N", "above = 10"))
    line.read(0, **{"Nitrate (mg/L)": 30})
    line.tick(200)
    assert line.standing() == {"rejected"} and "as N or as NO3" in line.message("rejected")


@pytest.mark.parametrize(
    ("signal", "limit", "values", "about", "message"),
    [
        ("Sulfate", "500", {"SO4": 600}, "", "SO4 is 600 mg/L, above 500"),
        ("Turbidity (NTU)", "50", {"turbidity_ntu": 60}, "", "turbidity_ntu is 60 NTU, above 50"),
        ("硒", '"50 ug/L"', {"Se": 0.072}, "", "Se is 72 µg/L, above 50"),
        ("Selenium (ug/L)", "50", {"Se": 0.072}, "", "Se is 72 µg/L, above 50"),
        ("flow_m3s", '"600 m3/h"', {"flow_m3s": 0.1703333}, "", "Flow is 613.2 m³/h, above 600"),
        ("涌水量", '"600 m3/h"', {"Flow (L/s)": 200}, "", "Flow is 720 m³/h, above 600"),
        (
            "flow_m3s",
            "0.1",
            {"flow_m3s": 0.2},
            'units = {flow_m3s = "m3/h"}',
            "Flow is 720 m³/h, above 360",
        ),
        ("water_temp_c", '"86 °F"', {"water_temp_c": 35}, "", "is 95 °F, above 86"),
    ],
)
def test_a_rule_takes_any_spelling_and_speaks_in_the_site_s_unit(
    timeline, signal, limit, values, about, message
):
    line = timeline(site(signal, f"above = {limit}", about))
    line.read(0, **values)
    assert line.message("r").endswith(message)


def test_json_stays_in_the_standard_unit(timeline):
    line = timeline(site("flow_m3s", 'above = "600 m3/h"'))
    line.read(0, flow_m3s=0.2)
    assert (last(line, Alarm).value, last(line, Alarm).unit) == (0.2, "m³/s")


def test_a_value_at_a_converted_limit_is_not_past_it(timeline):
    line = timeline(site("flow_m3s", 'above = "70 m3/h"'))
    line.read(0, **{"Flow (m3/h)": 70})
    line.read(1, **{"Flow (m3/d)": 1680})
    assert states(line) == []


def test_a_change_in_fahrenheit_has_no_offset(timeline):
    line = timeline(site("water_temp_c", 'rate_over = "10m"\nabove = "9 °F"'))
    for minute, celsius in (0, 10), (10, 14), (20, 20):
        line.read(minute, water_temp_c=celsius)
    assert line.alarms("r") == [("raised", 20)]


def test_a_quantity_outside_the_registry_keeps_one_unit(timeline):
    line = timeline(site("Phenols", 'above = "5 ug/L"'))
    line.read(0, **{"Phenols (mg/L)": 0.009})
    assert last(line, Reading).values == {"Phenols": 9}
    assert line.message("r") == "Phenols is 9 µg/L, above 5"

    def post(minute, unit, value):
        time = f"2026-06-01T00:0{minute}Z"
        record = {"station": "sump", "time": time, "values": {"Phenols": value, "Scum": value}}
        line.post([record | {"units": {"Phenols": unit, "Scum": unit}}], minute)

    post(1, "g/L", 1e-5)
    post(2, "mg/L", 0.02)
    assert last(line, Reading).values == {"Phenols": 20, "Scum": pytest.approx(2e-5)}
    post(3, "mV", 1)
    assert "keeps it in" in last(line, Rejected).reason and states(line) == ["raised"]


def test_a_lab_result_keeps_its_sample_id_and_what_was_reported(timeline):
    line = timeline(site("Se"))
    details = {"sample_id": "L-17", "reported": {"Se_total": {"result": "72", "unit": "ug/L"}}}
    line.post([{"station": "sump", "time": "2026-05-31", "values": {"Se_total": 0.072}} | details])
    assert last(line, Reading).to_json(line.engine.site.zone).items() >= details.items()


def test_a_duplicate_with_the_same_result_is_kept_but_a_sample_sent_again_is_not(timeline):
    line = timeline("[stations.sump]")
    for sample_id in "AABB":
        line.apply(Reading("sump", 0.0, {"Se": "<0.001"}, sample_id=sample_id))
    assert [own.sample_id for own in line.events if isinstance(own, Reading)] == ["A", "B"]
