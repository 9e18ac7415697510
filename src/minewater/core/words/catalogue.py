"""The catalogue's entries, and filling one in."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import NamedTuple

FIELD = re.compile(r"\{(\w+)(?::(\w+))?\}")
_SHAPES = {
    "": r"[^;]{1,200}?",
    "series": r"(?:(?! up, | down, )[^;]){1,200}?",  # one of a list, and not all of it
    "n": r"[<>]?[-+]?\d[\d.,]*(?:e[-+]?\d+)?%?",
    "unit": r"[^\s;,]{1,30}(?: as \w+)?",
    "span": r"-?[\d.]+(?:e[-+]?\d+)?[dhms]",
    "words": r".+",
    "lead": r"[^:]+",
    "list": r"[^;]+",
    "detail": r".+",
    "text": r".*",
}


class Entry(NamedTuple):
    english: str
    chinese: str

    def fill(self, figures: dict[str, object], language: str = "en") -> str:
        text = self.chinese if language == "zh" else self.english
        return FIELD.sub(lambda field: str(figures[field[1]]), text)


@cache
def tables() -> dict[str, dict[str, Entry]]:
    """`phrases` make messages, `signals` name series, and `terms` stand alone."""
    found: dict[str, dict[str, Entry]] = {"phrases": {}, "signals": {}, "terms": {}}
    for file in sorted(files(__package__).iterdir(), key=str):
        if file.name.endswith(".toml"):
            for table, entries in tomllib.loads(file.read_text("utf-8")).items():
                found[table] |= {code: Entry(*texts) for code, texts in entries.items()}
    return found


@cache
def pattern(template: str) -> re.Pattern[str]:
    """Matches the template however it is filled, with a group for each figure."""
    parts = FIELD.split(template)
    fields = zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
    rest = (f"(?P<{name}>{_SHAPES[kind or '']}){re.escape(then)}" for name, kind, then in fields)
    return re.compile(re.escape(parts[0]) + "".join(rest), re.DOTALL)


def say(code: str, /, **figures: object) -> str:
    """A phrase or a term, in English."""
    return (tables()["phrases"].get(code) or tables()["terms"][code]).fill(figures)


@cache
def chinese_terms() -> dict[str, str]:
    """A rule's id is left out, since a person or a station may have that name too."""
    return dict(own for code, own in tables()["terms"].items() if not code.startswith("rule-"))


def term(english: str, language: str) -> str:
    """A heading, a level or a built-in rule's action. A site's own words stay as they are."""
    return chinese_terms().get(english, english) if language == "zh" else english
