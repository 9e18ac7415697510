"""Takes a permit's signals to their rules, at once or when they come due."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from minewater.core.times import INSTANT_S, latest_of
from minewater.processors.alarms.annunciator import Annunciator, Timer
from minewater.processors.alarms.evidence import Evidence
from minewater.processors.alarms.judge import Judge
from minewater.processors.alarms.rulebook import Rulebook
from minewater.processors.alarms.wording import with_doubts
from minewater.processors.findings import Remark
from minewater.processors.permit.ledger import Ledger
from minewater.processors.permit.statements import OF_A_SAMPLE, key_of
from minewater.processors.signals.permit import finding
from minewater.processors.state import Deadline, StationState


class Permits:
    def __init__(self, book: Rulebook, out: Annunciator, judge: Judge) -> None:
        self._book, self._out, self._judge = book, out, judge

    def judge(self, station: str, state: StationState, evidence: Evidence) -> None:
        """The evidence has one signal, and a remark for the rule on it."""
        ((key, remark),), ((signal, holds),) = evidence.remarks.items(), evidence.values.items()
        if (trigger := self._book.at[station].get(key)) is None:
            return  # the site has turned that rule off
        time, of_a_sample = evidence.time, signal.endswith(OF_A_SAMPLE)
        if holds and time > evidence.received and not of_a_sample:
            state.deadlines[key] = Deadline(time, remark.message, remark.cause)
            return
        if not holds:
            state.deadlines.pop(key, None)
        if (watch := state.watches.get(key)) is None:
            watch = state.watches[key] = trigger.tests[0].new_watch()
        if not of_a_sample:  # it is about all that is known, so even a late result makes it newer
            known = latest_of(watch.newest, watch.raised_at, watch.breached_at)
            evidence = replace(evidence, time=max(time, known + INSTANT_S))
        elif remark.is_news:  # an alarm for the results around it does not speak for this one
            watch.episodes = tuple(own for own in watch.episodes if not own[0] < time < own[1])
        if holds:
            remark = remark._replace(
                message=with_doubts(remark.message, evidence.doubts.get(signal))
            )
            evidence = replace(evidence, remarks={key: remark})
        watch.stands_for = remark.cause
        self._judge.apply(station, state, [(trigger, trigger.tests[0])], evidence, "")

    def review(self, station: str, state: StationState) -> None:
        """Bring the ledgers into line with a site file that may have changed."""
        accounts, now, rules = self._book.accounts.get(station, {}), self._out.now, self._book.at
        state.ledgers = {name: state.ledgers.get(name) or Ledger() for name in accounts}
        state.deadlines = {k: own for k, own in state.deadlines.items() if k in rules[station]}
        for name, account in accounts.items():
            if (ledger := state.ledgers[name]).version == account.version:
                continue
            for key in [k for k in state.deadlines if k.rpartition(" ")[0].endswith(f"\n{name}")]:
                del state.deadlines[key]
            for said in account.review(ledger, state.measured, now):
                own = finding(station, name, said)
                self.judge(
                    station, state, Evidence(said.time, own.for_rules, now, remarks=own.remarks)
                )
            if ledger.moments and (trigger := rules[station].get(key_of(name, "unjudged"))):
                state.watches.setdefault(trigger.rule.id, trigger.tests[0].new_watch())  # it came

    def timers(self, station: str, state: StationState) -> Iterator[Timer]:
        for key, deadline in state.deadlines.items():
            yield deadline.due, partial(self._come_due, station, state, key)

    def _come_due(self, station: str, state: StationState, key: str) -> None:
        own = state.deadlines.pop(key)
        if trigger := self._book.at[station].get(key):
            values, remarks = (
                {trigger.rule.signal: 1.0},
                {key: Remark(own.message, cause=own.cause)},
            )
            self.judge(station, state, Evidence(own.due, values, self._out.now, remarks=remarks))
