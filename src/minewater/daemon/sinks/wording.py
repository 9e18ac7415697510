"""An alarm as plain text for people, alone or in a burst, within a size limit."""

import re
from collections.abc import Iterable

from minewater.core.events import SITE_STATION, Alarm
from minewater.core.quantities import is_share, is_signal
from minewater.core.times import local_time
from minewater.core.words import rule_name, series_name, term, worded
from minewater.daemon.sinks.coverage import TEST_RULE
from minewater.daemon.store.outbox import CALLS
from minewater.site.file import Site

HEADING_BYTES = 200  # kept free for the first line of a burst
# What a chat service would take for a mention, a tag, a link or a template, made harmless.
_DEFUSED = {
    r"@": "\N{FULLWIDTH COMMERCIAL AT}",
    r"<(?=[A-Za-z!#/\N{FULLWIDTH COMMERCIAL AT}])": "\N{FULLWIDTH LESS-THAN SIGN}",
    r":(?=//)": "[:]",
    r"(?<=\b[Ww]{3})\.": "[.]",
    r"\]\(": "] (",
    r"\{(?=\{)": "{ ",
}


def as_text(words: str) -> str:
    """Users' words on one line, so that they can pose neither as markup nor as another alarm."""
    words = " ".join("".join(c if c.isprintable() else " " for c in words).split())
    for pattern, harmless in _DEFUSED.items():
        words = re.sub(pattern, harmless, words)
    return words


class Wording:
    def __init__(self, site: Site, language: str) -> None:
        self.link = site.messages.link
        self._site = site.about.name
        self._zone, self._display = site.zone, site.display
        self._language = language

    def title(self, alarm: Alarm) -> str:
        place = alarm.site if alarm.station == SITE_STATION else f"{alarm.site} / {alarm.station}"
        level = "TEST" if alarm.rule == TEST_RULE else alarm.level.upper()
        rule = rule_name(alarm.rule, self._language)
        return as_text(f"[{self._say(level)}] {place}: {rule} {self._say(alarm.state)}")

    def summary(self, alarm: Alarm, most_bytes: int) -> str:
        """One line, for a pager."""
        parts = [self.title(alarm), as_text(self._why(alarm)), as_text(self._action(alarm))]
        return self._shorten([part for part in parts if part], " | ", most_bytes)

    def fit(self, alarms: Iterable[Alarm], most_bytes: int) -> int:
        """How many of these one message holds whole. The first always goes."""
        room, count = self._room(most_bytes) - HEADING_BYTES, 0
        for alarm in alarms:
            if (room := room - _size("\n".join(self._lines(alarm))) - len("\n\n")) < 0:
                break
            count += 1
        return max(count, 1)

    def text(self, alarms: list[Alarm], most_bytes: int) -> str:
        """Of as many alarms as `fit` allows."""
        blocks = [self._shorten(self._lines(a), "\n", self._room(most_bytes)) for a in alarms]
        if len(alarms) > 1:
            critical = sum(a.level == "critical" and a.state in CALLS for a in alarms)
            counts = self._say("{} alarm updates, {} critical").format(len(alarms), critical)
            blocks.insert(0, self._shorten([as_text(self._site), counts], ": ", HEADING_BYTES))
        return "\n\n".join([*blocks, self.link] if self.link else blocks)

    def _room(self, most_bytes: int) -> int:
        return most_bytes - _size(f"\n\n{self.link}")

    def _lines(self, alarm: Alarm) -> list[str]:
        facts = {
            "Value": self._value(alarm),
            "Why": self._why(alarm),
            "Action": self._action(alarm),
            "Role": alarm.role,
            "By": alarm.by,
            "Note": alarm.note,
            "Until": self._time(alarm.until) if alarm.until else "",
            "Time": self._time(alarm.time),
        }
        lines = [f"{self._say(label)}: {as_text(fact)}" for label, fact in facts.items() if fact]
        return [self.title(alarm), *lines]

    def _value(self, alarm: Alarm) -> str:
        if alarm.value is None or is_share(alarm.signal or ""):  # its message says that better
            return ""
        signal = alarm.signal or ""
        own = [c for c in alarm.causes if (c.signal, c.value) == (signal, alarm.value)]
        shown = own[0].display if own else self._display(signal)
        figure = own[0].shown if own else shown.text(alarm.value)
        plain = self._language != "en" or is_signal(signal)
        name = series_name(signal, self._language) if plain else shown.name
        return f"{name} {figure} {shown.unit or alarm.unit}"

    def _why(self, alarm: Alarm) -> str:
        return worded(alarm.message, self._language)

    def _action(self, alarm: Alarm) -> str:
        return "" if alarm.state == "cleared" else self._say(alarm.action)

    def _time(self, time_s: float) -> str:
        return local_time(time_s, self._zone).isoformat(" ", "seconds")

    def _say(self, english: str) -> str:
        return term(english, self._language)

    def _shorten(self, parts: list[str], between: str, most_bytes: int) -> str:
        """Cut the longest parts, each with a mark, until the whole fits."""
        mark, longest, kept = self._say("… (cut short)"), most_bytes, parts
        while _size(between.join(kept)) > most_bytes and longest > 0:
            kept = [
                part.encode()[:longest].decode(errors="ignore") + mark
                if _size(part) > longest + _size(mark)
                else part
                for part in parts
            ]
            longest = longest * 9 // 10
        return between.join(kept)


def _size(text: str) -> int:
    return len(text.encode())
