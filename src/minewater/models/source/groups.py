"""Sources that call for the same response, such as two limestones. Their probabilities add up."""

from collections.abc import Iterable, Mapping, Sequence

from minewater.core.errors import UserError, quote
from minewater.site.settings import suggest

Groups = Mapping[str, Sequence[str]]


def members_of(groups: Groups, sources: Sequence[str]) -> dict[str, list[int]]:
    """Each group's places among a model's sources. One that has none there is left out."""
    folded = {name: {member.casefold() for member in own} for name, own in groups.items()}
    found = {
        name: [place for place, source in enumerate(sources) if source.casefold() in own]
        for name, own in folded.items()
    }
    return {name: places for name, places in found.items() if places}


def check_groups(groups: Groups, sources: Iterable[str]) -> None:
    """A misspelt member would leave a rule half blind."""
    known = {source.casefold(): source for source in sources}
    for name, members in groups.items():
        for member in members:
            if member.casefold() not in known:
                names = sorted(known.values())
                fix = suggest(member, names) or f"the sources are {', '.join(names) or 'none'}"
                raise UserError(f"source_groups.{name}: there is no source {quote(member)}: {fix}")
