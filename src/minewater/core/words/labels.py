"""What people call each series and each built-in rule."""

from functools import lru_cache

from minewater.core.series.registry import QUANTITIES, label_of
from minewater.core.words.catalogue import pattern, tables

_LABELLED = {label_of(name): name for name in QUANTITIES}


def rule_name(rule_id: str, language: str) -> str:
    """Commands take the id, so a built-in rule's Chinese name has it too."""
    entry = tables()["terms"].get(f"rule-{rule_id}") if language == "zh" else None
    return f"{entry.chinese} ({rule_id})" if entry else rule_id


@lru_cache(maxsize=4096)
def series_name(name: str, language: str = "en") -> str:
    """From its name, or from its English label. A name that only a site knows stays as it is."""
    if own := name if name in QUANTITIES else _LABELLED.get(name):
        return label_of(own, language)
    for signal, entry in tables()["signals"].items():
        if match := pattern(signal).fullmatch(name) or pattern(entry.english).fullmatch(name):
            figures = match.groupdict().items()
            return entry.fill(
                {n: series_name(f, language) if n == "name" else f for n, f in figures}, language
            )
    return name
