from tests.support.daemon import cli_json, reading, run_cli
from tests.support.waiting import until

TOTAL = """
[stations.sump]
[stations.drift]
[stations.mine.formulas]
inflow_m3s = 'at("sump").flow_m3s + at("drift").flow_m3s'
[[rules]]
id = "high-inflow"
stations = ["mine"]
signal = "inflow_m3s"
above = "3600 m3/h"
"""


def test_a_total_raises_across_a_kill_and_is_in_the_record(daemon, receiver):
    running = daemon(TOTAL + receiver.toml())
    running.post([reading(0, "sump", flow_m3s=0.25), reading(0, "drift", flow_m3s=0.5)])
    running.post(reading(60, "sump", flow_m3s=0.75))
    running.kill()
    running.start()
    until(lambda: ("high-inflow", "raised") in receiver.steps())
    assert running.values("mine") == {"inflow_m3s": 1.25}
    kept = cli_json("export", running.site, "--station", "mine", "--quantity", "inflow_m3s")
    assert [own["values"] for own in kept] == [{"inflow_m3s": 0.75}, {"inflow_m3s": 1.25}]


def test_check_names_an_unknown_series_by_its_place(tmp_path):
    text = TOTAL.replace('at("drift").flow_m3s', 'at("drift").flow_m3z')
    (tmp_path / "site.toml").write_text(f'[site]\nname = "Test"\n{text}')
    said = run_cli("check", tmp_path, ok=False).stderr
    assert "stations.mine.formulas.inflow_m3s, at character 23" in said
    assert "drift has no series 'flow_m3z': did you mean 'flow_m3s'?" in said
