"""The report's part on how the alarms performed."""

from collections.abc import Iterator
from statistics import median

from minewater.core.events import LEVELS
from minewater.core.times import DAY_S, HOUR_S, MINUTE_S
from minewater.core.words import rule_name, worded
from minewater.daemon.report.document import (
    Block,
    Heading,
    Note,
    Row,
    Share,
    Table,
    When,
    Words,
    plain,
)
from minewater.daemon.report.month import Month
from minewater.processors.backtest import SHELVED, Spell

COMMONEST = 10
MOST_PRINTED = 30


def alarm_blocks(month: Month, t: Words) -> Iterator[Block]:
    test = month.alarms
    span_s, raises = test.end - test.start, test.raises

    def rule(rule_id: str) -> str:
        return rule_name(rule_id, t.language)

    def spell(own: Spell) -> Row:
        return {
            t("Station"): own.step.station,
            t("Rule"): rule(own.step.rule),
            t("From"): When(own.step.time),
            t("To"): When(own.end) if own.end < test.end else t("beyond this report"),
            t("Hours"): (own.end - own.step.time) / HOUR_S,
        }

    def part(title: str, sheet: str, rows: list[Row]) -> Iterator[Block]:
        yield Heading(t(title), 3)
        yield Table(rows[:MOST_PRINTED]) if rows else t("None.")
        yield Table(rows, t(sheet), printed=False)
        if len(rows) > MOST_PRINTED:
            yield t("The workbook has {} more.", len(rows) - MOST_PRINTED)

    yield Heading(t("Alarm performance"))
    rows: list[Row] = []
    for level in reversed(LEVELS):
        count, waits_s = sum(alarm.level == level for alarm in raises), test.waits_s(level)
        rows.append(
            {
                t("Level"): t(level),
                t("Alarms"): count,
                t("A day"): count * DAY_S / span_s,
                t("Acknowledged"): len(waits_s),
                t("Median wait (min)"): median(waits_s) / MINUTE_S if waits_s else None,
                t("Longest wait (min)"): max(waits_s) / MINUTE_S if waits_s else None,
            }
        )
    yield Table(rows, t("Alarms"))
    words = "A wait runs from the time of the reading that raised the alarm to its acknowledgement."
    yield Note(t(words), t("Alarms"))
    words = "Some rule was blind or shelved for {} h, which is {:.1%} of the time."
    blind_s = test.any_blind_s()
    yield Note(t(words, plain(blind_s / HOUR_S), blind_s / span_s), t("Blind"))

    rows = [
        {
            t("Station"): load.station,
            t("Rule"): rule(load.rule),
            t("Level"): t(load.level),
            t("Alarms"): load.raises,
            t("Of all"): Share(load.raises / len(raises)),
            t("Standing (h)"): load.standing_s / HOUR_S,
            t("Most in a day"): load.most_in_a_day,
            t("Chatters"): t("yes") if load.chatters else None,
        }
        for load in test.loads()[:COMMONEST]
    ]
    yield from part("The ten commonest", "Commonest", rows)
    rows = [
        {t("From"): When(flood.start), t("To"): When(flood.end), t("Alarms"): flood.alarms}
        for flood in test.floods()
    ]
    yield from part("Floods: more than 10 alarms in 10 minutes", "Floods", rows)
    rows = [
        spell(own) | {t("Message"): worded(own.step.message, t.language)} for own in test.stale()
    ]
    yield from part("Stood for over a day", "Standing", rows)
    rows = [
        spell(own) | {t("By"): own.step.by, t("Notes"): own.step.note}
        for own in test.long_shelves()
    ]
    yield from part("Shelved for over a day", "Shelves", rows)
    rows = [
        {
            t("Station"): station,
            t("Cause"): t(SHELVED) if cause == SHELVED else rule(cause),
            t("Hours"): own_s / HOUR_S,
            t("Of the time"): Share(own_s / span_s),
        }
        for (station, cause), own_s in test.blind_s().items()
    ]
    yield from part("How long rules were blind", "Blind", rows)
