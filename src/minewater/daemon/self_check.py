"""Finds the faults that only the daemon as a whole can see."""

from collections.abc import Mapping, Sequence

from minewater.core.events import SITE_STATION
from minewater.core.inputs import Health
from minewater.core.quantities import is_signal
from minewater.core.times import DAY_S
from minewater.daemon.feeds.feed import Feed
from minewater.daemon.overview import Overview
from minewater.daemon.sinks.courier import PATIENCE_S, Courier
from minewater.daemon.store.database import Store
from minewater.daemon.store.disk import Disk
from minewater.processors.alarms.rulebook import no_signal_text
from minewater.processors.alarms.station_alarms import FIRST_SIGNAL_S
from minewater.processors.alarms.trigger import Trigger


async def self_check(
    overview: Overview,
    disk: Disk,
    couriers: list[Courier],
    feeds: list[Feed],
    found: Mapping[str, str | None],
    now: float,
) -> list[Health]:
    """Return a report for each of the daemon's own alarms that should raise or clear.

    `found` holds those that the runtime and the host know of.
    """
    site = overview.site
    backlogs = await disk.run(Store.backlogs)
    standing = overview.state(SITE_STATION).standing
    behind = [
        courier
        for courier in couriers
        if courier.sink.key in backlogs and now - backlogs[courier.sink.key].oldest > PATIENCE_S
    ]
    # Once the alarm stands it names all that is failing, and so nothing that has been mended.
    failing = [
        f"{c.sink.name}: {c.fault}"
        for c in couriers
        if c.overdue or (c.fault and "undelivered" in standing)
    ]
    in_doubt = behind or any(courier.fault for courier in couriers)
    stopped = [
        f"{f.name}: {f.fault}" for f in feeds if f.overdue or (f.fault and "feed" in standing)
    ]
    feeds_in_doubt = any(feed.fault or not feed.tried for feed in feeds)
    # One standing fault must not hide the next.
    news = {"undelivered": _has_news(couriers), "feed": _has_news(feeds)}

    # None leaves an alarm as it is: just after a restart, a dead sink has not yet failed.
    faults: dict[str, str | None] = {
        **found,
        "undelivered": "; ".join(failing) or (None if in_doubt else ""),
        "feed": "; ".join(stopped) or (None if feeds_in_doubt else ""),
        "lost": "" if "lost" in standing and now - standing["lost"].time >= DAY_S else None,
        "no-signal": _signals_that_no_station_sends(overview, now),
    }

    said = {rule: alarm.message for rule, alarm in standing.items()}
    enabled = {rule.id for rule in site.all_rules()}
    return [
        Health(now, rule, fault, news.get(rule, False))
        for rule, fault in faults.items()
        if fault is not None and rule in enabled and (fault != said.get(rule, "") or news.get(rule))
    ]


def _has_news(parts: Sequence[Courier | Feed]) -> bool:
    news = any(part.overdue and not part.reported for part in parts)
    for part in parts:
        part.reported = part.overdue or (part.reported and bool(part.fault))
    return news


def _signals_that_no_station_sends(overview: Overview, now: float) -> str:
    """A rule for all stations is promised its signal by none of them, so the engine cannot tell."""
    states = [state for _, state in overview.states()]
    if not any(now - state.cadence["watched_since"] >= FIRST_SIGNAL_S for state in states):
        return ""
    sent = set().union(*{state.tracks.names for state in states})
    return no_signal_text(
        [
            (trigger.rule.id, test.signal)
            for trigger in (Trigger(rule) for rule in overview.site.rules if not rule.stations)
            for test in trigger.tests
            if not is_signal(test.signal) and sent.isdisjoint(test.speaks_for_it)
        ]
    )
