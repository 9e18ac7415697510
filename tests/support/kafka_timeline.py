"""The timeline through partitions and a console, with every message and snapshot packed."""

from itertools import count

from minewater.core.batch import batch_of, join
from minewater.core.events import SITE_STATION
from minewater.core.inputs import ClockStep, Start, Tick
from minewater.daemon.kafka.layout import CONSOLE, Layout
from minewater.daemon.kafka.messages import (
    Envelope,
    Position,
    Report,
    Snapshot,
    pack,
    unpack,
)
from minewater.daemon.kafka.partition import Partition
from minewater.daemon.kafka.reconcile import Reconciler
from minewater.daemon.selection import select
from minewater.processors.engine import Engine, Outcome
from tests.support.timeline import Timeline


class KafkaTimeline(Timeline):
    PARTITIONS = 4

    def __init__(self, text, zone="UTC"):
        self._snapshots = [pack(Snapshot())] * self.PARTITIONS
        self._offsets = count()
        super().__init__(text, zone)

    def outcome(self, inputs):
        site, catalog = self.engine.site, self.engine.rulebook.catalog
        layout, total = Layout(site, self.PARTITIONS), Reconciler(self.states, inputs[-1].received)
        timed = [given for given in inputs if isinstance(given, Start | Tick | ClockStep)]
        rest = batch_of(given for given in inputs if given not in timed)
        shares = {n: select(rest, chosen) for n, chosen in layout.split(rest, CONSOLE).items()}
        own = [*timed, *shares.pop(CONSOLE, ())]
        waiting = [
            (number, value)
            for number in range(self.PARTITIONS)
            if timed or number in shares
            for value in layout.envelopes(batch_of([*timed, *shares.get(number, ())]))
        ]
        for number, value in waiting:
            engine = Engine(site, catalog, layout.stations(number))
            part = Partition(number, layout, engine, "", unpack(self._snapshots[number], Snapshot))
            at = Position(next(self._offsets), int(1000 * inputs[-1].received))
            report, onward = part.apply(unpack(value, Envelope), at)
            self._snapshots[number] = pack(part.snapshot())
            waiting += [(to, value) for to, values in onward.items() for value in values]
            report = unpack(pack(report), Report)
            total.add(report)
            total.add(unpack(pack(part.follow_up(whole=False)), Report))
            own += report.for_console
        mine = {name: state for name, state in self.states.items() if name == SITE_STATION}
        console = Engine(site, catalog, stations=()).apply(mine, own)
        reported = total.outcome()
        events, notices = (
            join([reported.events, console.events]),
            reported.notices + console.notices,
        )
        return Outcome(total.shown | console.states, events, notices)
