"""Prints a backtest for people."""

from collections.abc import Sequence

from minewater.core.events import LEVELS
from minewater.core.times import format_duration, format_time
from minewater.processors.backtest import FLOOD_ALARMS, MONTH_S, Backtest
from minewater.site.file import Site

MOST_ROWS = 30


def print_backtest(test: Backtest, site: Site, readings: int) -> None:
    def when(time: float) -> str:
        return format_time(time, site.zone)[:16].replace("T", " ")

    loads, floods, span_s = test.loads(), test.floods(), test.end - test.start
    raises = sum(load.raises for load in loads)
    rate = f", or {raises / span_s * MONTH_S:.1f} a month" if span_s >= MONTH_S / 4 else ""
    print(f"{readings:,} readings, from {when(test.start)} to {when(test.end)}.")
    print(f"Alarms: {raises:,}{rate}.")
    if loads:
        months = test.by_month(site.zone).items()
        _table(
            ["Month", *LEVELS], [[month, *(counts[n] for n in LEVELS)] for month, counts in months]
        )
        rows = [
            [
                *load[:4],
                format_duration(load.standing_s),
                f"{load.standing_s / (span_s or 1):.1%}",
                format_duration(load.longest_s),
            ]
            for load in loads
        ]
        headers = ["Station", "Rule", "Level", "Alarms", "Standing", "Of the time", "Longest"]
        _table(headers, rows[:MOST_ROWS], len(rows))

    chattering = [(x.station, x.rule, x.most_in_a_day) for x in loads if x.chatters]
    print(f"\nChattering rules: {len(chattering) or 'none'}.")
    if chattering:
        print("Give each a `clear` further from its limit, a `for` or a `clear_for`.")
        _table(["Station", "Rule", "Most in a day"], chattering[:MOST_ROWS], len(chattering))
    print(f"Floods of more than {FLOOD_ALARMS} alarms in 10 minutes: {len(floods) or 'none'}.")
    if floods:
        rows = [[when(flood.start), when(flood.end), flood.alarms] for flood in floods]
        _table(["From", "To", "Alarms"], rows[:MOST_ROWS], len(rows))
    print(f"Alarms that stood for over a day: {len(test.stale()) or 'none'}.")
    if blind := test.blind_s():
        print(f"Some rule was blind for {format_duration(test.any_blind_s())}.")
        rows = [[*key, format_duration(blind_s)] for key, blind_s in blind.items()]
        _table(["Station", "Cause", "Blind for"], rows[:MOST_ROWS], len(rows))
    fired = {load.rule for load in loads}
    if idle := [rule.id for rule in site.rules if rule.conditions and rule.id not in fired]:
        print(f"Never raised: {', '.join(idle)}.")


def _table(headers: Sequence[str], rows: Sequence[Sequence[object]], total: int = 0) -> None:
    cells = [[str(cell) for cell in row] for row in (headers, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print()
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    if total > len(rows):
        print(f"… and {total - len(rows)} more")
