"""Brings the stations' states from the state folder's checkpoint up to where the daemon stopped."""

from minewater.core.batch import Batch, batch_of, join
from minewater.core.events import Alarm
from minewater.core.inputs import Input
from minewater.daemon.selection import numbers, select
from minewater.daemon.stations import Stations
from minewater.daemon.store.database import Store
from minewater.processors.engine import Outcome
from minewater.processors.state import StationState

GATHER_INPUTS = 3000


def recover(store: Store, stations: Stations, now: float) -> Outcome:
    """Apply again what was committed since the checkpoint. Its events are already stored.

    Under a changed site file the alarms may come out otherwise. A station's stored state is then
    the truth up to its last alarm, and any that it raises after that is news, which is returned.
    """
    stations.states, news, known = store.states(), Outcome(), stations.engine.site.stations
    waiting: list[Batch[Input]] = []

    def replay(alarmed: dict[str, StationState]) -> None:
        inputs = join(waiting)
        again = stations.apply(select(inputs, numbers(inputs, known.__contains__, lambda _: 1) > 0))
        stations.update(alarmed)
        alarms = [*news.events, *again.events.each(Alarm)]
        news.events = batch_of(alarm for alarm in alarms if alarm.station not in alarmed)
        news.notices = [a for a in news.notices + again.notices if a.station not in alarmed]
        waiting.clear()

    for batch, alarmed in store.since_checkpoint():
        waiting.append(batch)
        if alarmed or sum(map(len, waiting)) >= GATHER_INPUTS:
            replay(alarmed)
    if waiting:
        replay({})
    news.states = stations.unsaved
    store.checkpoint(news, now)
    stations.saved(now)
    return news
