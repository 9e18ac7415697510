"""Water Survey of Canada's daily and real-time files."""

from minewater.formats.header import Header
from minewater.formats.vendors.conventions import Conventions, keys_of, titled
from minewater.site.hints import IGNORE

_FLOW, _LEVEL = ("flow_m3s", "m3/s"), ("level_m", "m")
# The archive and the real-time service number their parameters differently.
_PARAMETERS = {
    "param": {"1": _FLOW, "2": _LEVEL},
    "parameterparamètre": {
        **dict.fromkeys(("46", "3"), _LEVEL),
        **dict.fromkeys(("47", "6"), _FLOW),
        "5": ("water_temp_c", "°C"),
    },
}
_RESULTS = dict.fromkeys(("flow", "level", "value", "valuevaleur"), "result")


def conventions(header: Header) -> Conventions | None:
    keys = keys_of(header)
    if not {"id", "date"} <= keys:
        return None
    for key in keys & _PARAMETERS.keys():
        codes = _PARAMETERS[key]
        columns = titled(header, {"id": "place", key: "analyte", **_RESULTS})
        columns |= {code: quantity for code, (quantity, _) in codes.items()}
        return Conventions(columns, {code: unit for code, (_, unit) in codes.items()})
    if not any(key.startswith(("dischargedébit", "waterlevelniveau")) for key in keys):
        return None
    idle = {key: IGNORE for key in keys if key.startswith(("grade", "symbol", "qaqc", "approval"))}
    return Conventions(titled(header, {"id": "place", **idle}))
