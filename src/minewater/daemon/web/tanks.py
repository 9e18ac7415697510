"""What the page needs to draw a storage, in the site's units."""

from typing import Any

import numpy as np

from minewater.core.quantities import as_number
from minewater.daemon.overview import Overview
from minewater.processors.signals.storage.wording import flow_display


def tank(overview: Overview, station: str) -> dict[str, Any] | None:
    site, state = overview.site, overview.state(station)
    if (storage := site.stations[station].storage) is None:
        return None
    flow, level = flow_display(site, station), site.display("level_m")
    levels_m, volumes_m3 = np.transpose(storage.curve)
    latest = {name: as_number(value) for name, (_, value) in state.measured.items()}
    latest |= {name: value for name, (_, value) in state.signals.items()}
    inflow_m3s = latest.get("storage.inflow_m3s")
    pumped_m3s = latest.get("storage.pumped_m3s", latest.get("pumped_m3s"))
    is_forecast = state.pond and "storage.spill_probability" in latest
    return {
        "flow_unit": flow.unit,
        "level_unit": level.unit,
        "bottom": level.number(storage.curve[0][0]),
        "spill": level.number(storage.spill_level_m),
        "capacity_m3": storage.capacity_m3,
        "pumps": [[name, flow.number(m3s)] for name, m3s in storage.capacities_m3s.items()],
        "inflow": None if inflow_m3s is None else flow.number(inflow_m3s),
        "pumped": None if pumped_m3s is None else flow.number(pumped_m3s),
        "is_inferred": "storage.pumped_m3s" in latest,
        "fan": [
            [time, *map(level.number, np.interp(volumes, volumes_m3, levels_m).tolist())]
            for time, *volumes in (state.pond.fan if state.pond and is_forecast else ())
        ],
    }
