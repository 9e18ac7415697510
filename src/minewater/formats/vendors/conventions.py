"""What a maker's or an agency's table leaves unsaid, because they define it."""

from collections.abc import Mapping
from typing import NamedTuple

from minewater.core.series.spellings import name_key
from minewater.formats.header import Header


class Conventions(NamedTuple):
    """The first three are as the hints of those names, and the user's own outrank them."""

    columns: Mapping[str, str] = {}
    units: Mapping[str, str] = {}
    no_data: tuple[float, ...] = ()
    not_water: frozenset[str] = frozenset()  # its codes for a sample's type or matrix
    names_its_place: bool = False  # the place in its title is the logger's own


def keys_of(header: Header) -> set[str]:
    return set(map(name_key, header.names))


def titled(header: Header, by_key: Mapping[str, str]) -> dict[str, str]:
    """The same, by the titles that have those keys."""
    return {name: by_key[name_key(name)] for name in header.names if name_key(name) in by_key}


def title_text(header: Header) -> str:
    return " ".join(cell for _, cells in header.above for cell in cells).casefold()
