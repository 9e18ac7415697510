"""Reads a message's codes and figures back from its English, and words them in Chinese."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from minewater.core.words.catalogue import FIELD, Entry, pattern, say, tables, term
from minewater.core.words.labels import series_name

TEXT = "text"  # the code of a part that is no phrase of the catalogue
# Input can put any text in a message. Past these limits, it is left as it is.
MOST_CHARACTERS, MOST_DEPTH, MOST_TRIES = 4000, 8, 400
MOST_JOINTS = 3  # within one phrase, unless it takes the rest of the message
_JOINT = re.compile(r"(; |(?<=\.) (?=[A-Z\d(]))")
_STOPS = tuple("\N{IDEOGRAPHIC FULL STOP}.")


class Phrase(NamedTuple):
    code: str
    figures: dict[str, "str | list[Phrase]"]  # as people see them, in the site's units


class _Reader:
    def __init__(self) -> None:
        self._tried: dict[str, Phrase | None] = {}

    def phrases(self, message: str, depth: int) -> list[Phrase]:
        parts, found = ["", *_JOINT.split(message)], list[Phrase]()  # each after its joint
        while parts:
            sizes = *range(2, 2 * MOST_JOINTS + 3, 2), len(parts)
            tries = ((size, self._phrase("".join(parts[1:size]), depth)) for size in sizes)
            size, phrase = next((own for own in tries if own[1]), (2, None))
            # A person's words may have joints of their own.
            is_open = phrase and tables()["phrases"][phrase.code].english.endswith(":text}")
            if is_open and (whole := self._phrase("".join(parts[1:]), depth)):
                size, phrase = len(parts), whole
            if not phrase and found and found[-1].code == TEXT:
                parts[1] = f"{found.pop().figures[TEXT]}{parts[0]}{parts[1]}"
            found.append(phrase or Phrase(TEXT, {TEXT: parts[1]}))
            parts = parts[size:]
        return found

    def _phrase(self, text: str, depth: int) -> Phrase | None:
        if text not in self._tried and depth < MOST_DEPTH and len(self._tried) < MOST_TRIES:
            self._tried[text] = None
            likely = (code for code, longest in _candidates() if longest in text)
            self._tried[text] = next(filter(None, (self._as(c, text, depth) for c in likely)), None)
        return self._tried.get(text)

    def _as(self, code: str, text: str, depth: int) -> Phrase | None:
        entry = tables()["phrases"][code]
        if not (match := pattern(entry.english).fullmatch(text)):
            return None
        figures: dict[str, str | list[Phrase]] = {**match.groupdict()}
        for name, kind in reversed(_kinds(entry).items()):
            if kind in ("words", "lead", "list", "detail"):
                parts = match[name].split(", ") if kind == "list" else [match[name]]
                figures[name] = own = [p for part in parts for p in self.phrases(part, depth + 1)]
                if kind != "detail" and any(phrase.code == TEXT for phrase in own):
                    return None
        return Phrase(code, figures)


@lru_cache(maxsize=4096)
def phrases(message: str) -> list[Phrase]:
    if len(message) > MOST_CHARACTERS:
        return [Phrase(TEXT, {TEXT: message})]
    return _Reader().phrases(message, 0) if message else []


@lru_cache(maxsize=4096)
def worded(message: str, language: str) -> str:
    return _chinese(phrases(message), "words") if language == "zh" else message


def coded(message: str | list[Phrase]) -> list[dict[str, Any]]:
    """For JSON. A figure that is made of other phrases is a list of them."""
    return [
        {
            "code": code,
            "figures": {n: f if isinstance(f, str) else coded(f) for n, f in own.items()},
        }
        for code, own in (phrases(message) if isinstance(message, str) else message)
    ]


def untranslated(message: str | list[Phrase]) -> Iterator[str]:
    """The parts that are not in the catalogue."""
    for code, figures in phrases(message) if isinstance(message, str) else message:
        for figure in figures.values():
            yield from (
                [figure] * (code == TEXT) if isinstance(figure, str) else untranslated(figure)
            )


def _chinese(figure: str | list[Phrase], kind: str) -> str:
    if isinstance(figure, str):
        if kind == "span":
            return f"{figure[:-1]} {term(say(f'unit-{figure[-1]}'), 'zh')}"
        if kind == "series":
            return series_name(figure, "zh")
        return figure if kind else term(figure, "zh")
    text, joint = "", "\N{IDEOGRAPHIC COMMA}" if kind == "list" else "\N{FULLWIDTH SEMICOLON}"
    for code, figures in figure:
        text += joint * bool(text and not text.endswith(_STOPS))
        if code == TEXT:
            text += str(figures[TEXT])
        else:
            kinds = _kinds(entry := tables()["phrases"][code])
            text += entry.fill({n: _chinese(own, kinds[n]) for n, own in figures.items()}, "zh")
    return text


@cache
def _candidates() -> list[tuple[str, str]]:
    """Those with the most fixed words first, each with the longest run of them."""
    fixed = {code: FIELD.split(own.english)[::3] for code, own in tables()["phrases"].items()}
    order = sorted(fixed, key=lambda code: (not fixed[code][0], -len("".join(fixed[code]))))
    return [(code, max(fixed[code], key=len)) for code in order]


@cache
def _kinds(entry: Entry) -> dict[str, str]:
    return dict(FIELD.findall(entry.english))
