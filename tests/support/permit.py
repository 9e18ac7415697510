"""A March that is worked by hand in the report's tests. The clocks go forward on the 8th."""

from contextlib import closing
from datetime import datetime

from minewater.core.gate import Gate
from minewater.core.inputs import Command, Start, Tick
from minewater.core.times import format_time, parse_zone
from minewater.daemon.store.database import Store
from minewater.models.catalog import Catalog
from minewater.processors.engine import Engine
from minewater.site.file import load_site
from tests.support.daemon import MODELS
from tests.support.timeline import water

ZONE = parse_zone("America/Denver")
MARKUP = '=HYPERLINK("x") <script>alert(1)</script>'
SITE = f"""
[site]
name = "Elk <b>mine</b>"
timezone = "America/Denver"
units = {{flow_m3s = "m3/h"}}
[builtin.change]
enabled = false
[builtin.surge]
enabled = false
[stations.outfall]
[stations.met]
[stations.sump]
source_model = '{MODELS / "source"}'
[stations.sump.storage]
curve = [[0, 0], [4, 3200]]
spill_level_m = 4
pumps = {{duty = "500 m3/h", standby = "400 m3/h"}}
[[report.storages]]
duty_hours = 20
all_pumps_hours = 20
holding_hours = 8
[[limits]]
stations = ["outfall"]
signal = "Se_total"
maximum = "100 ug/L"
monthly_mean = "50 ug/L"
annual_load = "100 kg"
sample_every = "5d"
[[limits]]
stations = ["outfall"]
signal = "Cu_total"
maximum = "hardness / 10 ug/L"
[[limits]]
stations = ["outfall"]
signal = "pH"
minimum = 6.5
maximum = 9
"""


def at(local):
    return datetime.fromisoformat(f"2026-{local}").replace(tzinfo=ZONE).timestamp()


def record(station, time, values, **more):
    return {"station": station, "time": format_time(time, ZONE), "values": values} | more


def march():
    """Each input with the time of its arrival."""
    inputs = []
    for time in range(int(at("03-01T00:00")), int(at("04-01T00:01")), 3600):
        if not at("03-20T00:00") < time < at("03-22T00:00"):
            flow_m3s = 0.1 if time <= at("03-20T00:00") else 0.2
            ph = 9.3 if time == at("03-25T06:00") else 7.5 + time % 7 / 10
            inputs.append((time, record("outfall", time, {"flow_m3s": flow_m3s, "pH": ph})))
    for day in range(1, 32):
        date = f"2026-03-{day:02}"
        inflow = {"Flow (m3/h)": 800 if day == 8 else 360}
        for station, values in ("sump", inflow), ("met", {"precip_mm": 12.5 * (day in (7, 19))}):
            own = {"station": station, "time": date, "values": values}
            inputs.append((at(f"03-{day:02}T23:00"), own))
    for local, arrives, sample_id, values in [
        ("02-28T23:30", "03-01T00:00", "L-0", {"Se_total": 0.02}),
        ("03-01T00:00", "03-02T00:00", "L-1", {"Se_total": 0.04, "Cu_total": 0.02}),
        ("03-01T00:00", "03-02T00:05", "L-1", {"hardness": 150}),
        ("03-10T00:00", "03-11T00:00", MARKUP, {"Se_total": "<0.02", "Cu_total": 0.02}),
        ("03-15T00:00", "03-16T00:00", "L-3", {"Se_dissolved": 0.03}),
        ("03-20T00:00", "03-21T00:00", "L-4", {"Se_total": 0.9, "Cu_total": 0.02, "hardness": 300}),
        ("03-22T00:00", "03-23T00:00", "L-5", {"Se_total": 0.06}),
        ("03-31T23:30", "04-01T00:00", "L-6", {"Se_total": 0.06}),
        ("03-20T00:00", "04-01T00:00", "L-4", {"Se_total": 0.06}),
    ]:
        own = record("outfall", at(local), values, sample_id=sample_id)
        if sample_id == "L-5":
            own["reported"] = {"Se_total": {"result": "60.0", "unit": "ug/L"}}
        inputs.append((at(arrives), own))
    for local, source in ("03-05T10:00", "sandstone"), ("03-19T10:00", "limestone"):
        inputs.append((at(local), record("sump", at(local), water(source), sample_id=source)))
    commands = [
        Command(at("03-12T08:00"), "sump", "observe", "李", note=MARKUP),
        Command(at("03-12T08:30"), "sump", "acknowledge", "Li", "observation"),
        Command(at("03-13T00:00"), "met", "shelve", "Li", "silent", until=at("03-15T00:00")),
    ]
    return sorted([*inputs, *((own.received, own) for own in commands)], key=lambda own: own[0])


def recorded(folder, text, inputs):
    """Put the inputs through the engine and into a record. Return the site file."""
    (path := folder / "site.toml").write_text(text, "utf-8")
    site, given = load_site(path), [Start(inputs[0][0])]
    for received, own in inputs:
        gate = Gate(site.zone, site.stations, received)
        parts = filter(None, gate.admit(own)) if isinstance(own, dict) else [own]
        given += [Tick(received), *parts]
    with closing(Store(site.about.state_dir, {})) as store:
        store.checkpoint(Engine(site, Catalog.load(site)).apply({}, given), inputs[-1][0])
    return path
