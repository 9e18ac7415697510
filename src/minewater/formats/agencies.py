"""What certain exports leave unsaid, because their makers define it."""

import re
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from minewater.errors import UserError
from minewater.formats.header import TIME_ROLES, Header
from minewater.formats.vocabulary import ROLES
from minewater.hints import IGNORE, Hints
from minewater.series.spellings import name_key

_ESDAT = re.compile(r"(.*?)(chemistry|sample|header)(\d\w?)?\.(?:csv|xml)", re.IGNORECASE)


def with_conventions(header: Header, hints: Hints) -> Hints:
    """The user's hints, over those that the kind of file implies."""
    titles = {name_key(name): name for name in header.names}
    implied, analytes = {}, {}
    if header.logger is not None:  # Campbell Scientific
        implied = {"record": IGNORE}
    elif "climateid" in titles:  # Environment and Climate Change Canada
        implied = dict.fromkeys(("longitudex", "latitudey", "climateid"), IGNORE)
        implied["tempc"] = "air_temp_c"
    elif {"id", "param", "date"} <= titles.keys():  # Water Survey of Canada, in m³/s and m
        implied = {"id": "place", "param": "analyte"}
        implied |= dict.fromkeys(("flow", "level", "valuevaleur"), "result")
        analytes = {"1": "flow_m3s", "2": "level_m"}
    elif "id" in titles and any(key.startswith("discharge") and "cms" in key for key in titles):
        implied = {"id": "place"}  # its real-time files
        implied |= {key: IGNORE for key in titles if key.startswith(("grade", "symbol", "qaqc"))}
    columns = {titles[key]: ours for key, ours in implied.items() if key in titles}
    return replace(hints, columns=analytes | columns | hints.columns) if columns else hints


def is_companion(path: Path) -> bool:
    """Whether the file is only read through its partner: an ESdat Sample or Header file."""
    match = _ESDAT.fullmatch(path.name)
    if not match or match[2].casefold() == "chemistry":
        return False
    # By its name alone it may be anybody's sample.csv.
    return bool(match[3] and match[1].endswith(".")) or "esdat" in match[1].casefold()


def companion_of(path: Path) -> Path | None:
    """The Sample file of what is, by its name, an ESdat Chemistry file."""
    match = _ESDAT.fullmatch(path.name)
    with suppress(UserError):
        return sample_file(path) if match and match[2].casefold() == "chemistry" else None
    return None


def needs_sample_file(header: Header) -> bool:
    keys = set(map(name_key, header.names))
    timed = not set(TIME_ROLES).isdisjoint(map(ROLES.get, keys))
    return {"samplecode", "result"} <= keys and not timed


def sample_file(chemistry: Path) -> Path:
    """The ESdat file that gives each result's place, time and type of sample."""
    match = _ESDAT.fullmatch(chemistry.name)
    name = f"{match[1]}Sample{match[3] or ''}{chemistry.suffix}" if match else "Sample2e.csv"
    for path in chemistry.parent.iterdir():
        if path.name.casefold() == name.casefold() and path != chemistry:
            return path
    raise UserError(f"{chemistry} is half of an ESdat pair: put {name} beside it")
