"""What a column's or analyte's name means, with what the user has said of it."""

from minewater.core.quantities import quantity_name
from minewater.core.series.registry import QUANTITIES, measured_as
from minewater.core.series.spellings import Meaning, read_name, resembled
from minewater.core.words import say
from minewater.site.hints import IGNORE, Hints, setting


def hinted(table: dict[str, str], *names: str) -> str:
    """What a hint says of the first of these names that it has, in any letter case."""
    folded = {" ".join(name.casefold().split()): said for name, said in table.items()}
    return next((folded[name.casefold()] for name in names if name.casefold() in folded), "")


def meaning(header: str, unit: str, hints: Hints) -> Meaning:
    """`unit` is one stated apart from the name, as in a row or column of units."""
    header = " ".join(header.split())
    ours = hinted(hints.columns, header)
    if ours == IGNORE:
        return Meaning("")
    said = read_name(ours) if ours else Meaning("")
    quantity = (said.resembles or said.name) if ours else resembled(header)
    given = hinted(hints.units, header, ours, quantity, measured_as(quantity))
    if ours and (said.unit or said.basis or quantity not in QUANTITIES):  # it says it all
        found = read_name(ours, given or unit * (not said.unit), insists=True)
    else:
        found = read_name(header, given or unit, quantity if ours else "", bool(given))
    if found.remark:
        fix = say("state-unit", setting=setting("units")) if found.resembles else setting("columns")
        found = found._replace(remark=f"{found.remark}{': ' if found.resembles else ' with '}{fix}")
    return found if not found.name or found.name in QUANTITIES else as_written(found)


def as_written(found: Meaning) -> Meaning:
    """A name outside the registry is kept, if it is one that can be."""
    try:
        return found._replace(name=quantity_name(found.name))
    except ValueError as error:
        return Meaning("", remark=str(error))
