"""Names as people type them."""

import unicodedata
from collections.abc import Collection


def folded(name: str) -> str:
    """The same for a name in any case of letters, or typed at full width."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def as_known(typed: str, names: Collection[str]) -> str:
    """The one name that differs only as `folded` allows. If none or several do, what was typed."""
    alike = [] if typed in names else [name for name in names if folded(name) == folded(typed)]
    return alike[0] if len(alike) == 1 else typed
