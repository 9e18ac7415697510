"""Brings the stations' states from the last checkpoint up to where the daemon stopped."""

from minewater.core.batch import batch_of
from minewater.core.events import Alarm
from minewater.core.readings import Reading
from minewater.daemon.store.database import Store
from minewater.processors.engine import Engine, Outcome
from minewater.processors.state import StationState


def recover(store: Store, engine: Engine, now: float) -> tuple[dict[str, StationState], Outcome]:
    """Apply again what was committed since the checkpoint. Its events are already stored.

    Under a changed site file the alarms may come out otherwise. A station's stored state is then
    the truth up to its last alarm, and any that it raises after that is news, which is returned.
    """
    states, news, stations = store.states(), Outcome(), engine.site.stations
    for batch, alarmed in store.since_checkpoint():
        inputs = [one for one in batch if type(one) is not Reading or one.station in stations]
        again = engine.apply_guarded(states, inputs)
        news.states |= again.states | alarmed
        states |= again.states | alarmed
        alarms = [*news.events, *again.events.each(Alarm)]
        news.events = batch_of(alarm for alarm in alarms if alarm.station not in alarmed)
        news.notices = [a for a in news.notices + again.notices if a.station not in alarmed]
    store.checkpoint(news, now)
    return states, news
