"""Puts a month's parts together, in one language."""

from collections import Counter
from collections.abc import Iterator

from minewater.core.times import format_time
from minewater.daemon.report.alarm_pages import alarm_blocks
from minewater.daemon.report.document import Block, Note, Words
from minewater.daemon.report.limits import VERDICTS
from minewater.daemon.report.month import Month
from minewater.daemon.report.permit_pages import permit_blocks
from minewater.daemon.report.water_pages import (
    analysis_blocks,
    flow_blocks,
    observation_blocks,
    storage_blocks,
)
from minewater.processors.permit.calendar import month_name

PARTS = (
    permit_blocks,
    flow_blocks,
    storage_blocks,
    analysis_blocks,
    observation_blocks,
    alarm_blocks,
)


class Report:
    def __init__(self, month: Month, language: str | None = None) -> None:
        self.month, self.zone = month, month.site.zone
        self.words = t = Words(language or month.site.report.language)
        own = month_name(month.period.month)
        self.name = f"report-{own}"
        self.title = t("{}: water report for {}", month.site.about.name, own)
        self.opening = list(self._opening())
        self.blocks: list[Block] = [block for part in PARTS for block in part(month, t)]

    def _opening(self) -> Iterator[Note]:
        month, t = self.month, self.words
        if verdicts := Counter(own.verdict for own in month.limits):
            counts = (f"{t(VERDICTS[v])} {verdicts[v]}" for v in sorted(verdicts, reverse=True))
            missed = sum(len(own.missed) for own in month.limits)
            yield Note(t("Limits: {}. Missed samples: {}.", t(", ").join(counts), missed))
        if month.period.until < month.period.end:
            yield Note(t("The month is not over. These are its figures so far."))
        if not (month.flows or month.analyses or month.rain or any(m.count for m in month.limits)):
            yield Note(t("The record has no flow, rain or sample for this month."))
        made = format_time(month.period.now, self.zone)[:16].replace("T", " ")
        yield Note(
            t("Made from the record on {}. Times are in {}.", made, month.site.about.timezone)
        )
