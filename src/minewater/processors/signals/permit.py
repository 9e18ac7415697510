"""`limit.*`: how each of a station's permit limits stands after a reading."""

from typing import TYPE_CHECKING

import numpy as np

from minewater.core.batch import FORECAST, HISTORY, WHOLE_DAY, as_value
from minewater.core.events import Signals
from minewater.processors.alarms.evidence import DOUBTS
from minewater.processors.findings import Finding, Remark
from minewater.processors.frame import EARLY, Frame, Stage
from minewater.processors.permit.ledger import Ledger
from minewater.processors.permit.loads import is_beyond_sensor
from minewater.processors.permit.periods import Arrival
from minewater.processors.permit.statements import Statement, key_of, signal_of

if TYPE_CHECKING:
    from minewater.processors.alarms.rulebook import Rulebook


class Permit(Stage):
    def __init__(self, book: "Rulebook") -> None:
        super().__init__(book)
        self._needs = {
            station: {name: own.limit.needs for name, own in accounts.items()}
            for station, accounts in book.accounts.items()
        }

    def run(self, frame: Frame) -> None:
        if not self._needs:
            return
        batch = frame.batch
        unsound = frame.doubts, is_beyond_sensor(batch.flags)
        limited = np.array([name in self._needs for name in batch.stations], bool)
        for row in np.flatnonzero(limited[frame.stations] & ~frame.marked(FORECAST)).tolist():
            number, panel, extra, marks, time, received = frame.rows[row].tolist()
            station, span = batch.stations[number], slice(*frame.starts[row : row + 2].tolist())
            parts = (own[span].tolist() for own in (batch.values, batch.bounds, *unsound))
            cells = dict(zip(batch.panels[panel], zip(*parts, strict=True), strict=True))
            for name, account in self.book.accounts[station].items():
                own = {n: cells[n] for n in self._needs[station][name] if n in cells}
                # A load takes any flow that its sensor can measure, and it puts no result in doubt.
                flow = account.limit.flow if account.limit.annual_load_kg else None
                values = {n: as_value(*c[:2]) for n, c in own.items() if n != flow or not c[3]}
                if not values:
                    continue
                doubt = DOUBTS[max((c[2] for n, c in own.items() if n != flow), default=0)]
                arrival = Arrival(time, received, bool(marks & HISTORY), doubt)
                if marks & EARLY:
                    said = account.glance(values, arrival)
                else:
                    ledgers = frame.states[station].ledgers
                    if name not in ledgers:
                        ledgers[name] = Ledger(account.version)
                    details = batch.extras[extra].sample_id, bool(marks & WHOLE_DAY)
                    said = account.take(ledgers[name], values, *details, arrival)
                if said:
                    found = (finding(station, name, statement) for statement in said)
                    frame.findings.setdefault(row, []).extend(found)


def finding(station: str, name: str, said: Statement) -> Finding:
    """Only rules see these signals. The report works a month out again from the record."""
    signal, remark = signal_of(name, said.aspect), Remark(said.message, None, said.is_news)
    return Finding(
        "limit",
        Signals(station, said.time, {}),
        {signal: said.doubt} if said.doubt else {},
        {key_of(name, said.aspect): remark._replace(cause=said.cause)},
        {signal: float(said.holds)},
    )
