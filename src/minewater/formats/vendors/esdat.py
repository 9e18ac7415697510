"""ESdat's pair of files: results in one, and their samples' places and times in the other."""

import re
from contextlib import suppress
from pathlib import Path

from minewater.core.errors import UserError
from minewater.core.series.spellings import name_key
from minewater.formats.header import TIME_ROLES, Header
from minewater.formats.vocabulary import ROLES

_ESDAT = re.compile(r"(.*?)(chemistry|sample|header)(\d\w?)?\.(?:csv|xml)", re.IGNORECASE)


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
