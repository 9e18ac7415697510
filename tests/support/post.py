"""A real outbox and couriers on a fake clock, for alarms that the test makes up."""

import asyncio
import itertools

from minewater.core.batch import batch_of
from minewater.core.events import Alarm
from minewater.daemon.sinks import addressees, build_sinks, courier_for
from minewater.daemon.sinks.sink import Outlook
from minewater.daemon.store.database import Store
from minewater.daemon.store.disk import Disk
from minewater.processors.engine import Outcome
from tests.support.timeline import ZERO, make_site

SITE = "[stations.sump]\n[stations.face]\n[roles.shift]\n[roles.manager]\n"
_numbers = itertools.count()


def step(state="raised", level="warning", rule="high-inflow", station="sump", **more):
    fields = {"message": "too much water", "time": ZERO, "site": "Test"} | more
    return Alarm(
        id=f"id{next(_numbers)}", station=station, rule=rule, state=state, level=level, **fields
    )


def after(raised, state, **more):
    same = {"level": raised.level, "rule": raised.rule, "station": raised.station}
    return step(state, **same | {"raised_id": raised.id} | more)


class Post:
    def __init__(self, folder, text):
        self.now = 0.0
        self.outlook = Outlook([], healthy=True)
        self.site = make_site(SITE + text)
        sinks = build_sinks(self.site)
        self.store = Store(folder, addressees(sinks))
        self.disk = Disk(self.store)
        self.couriers = [
            courier_for(sink, folder, self.disk, lambda: self.outlook, lambda: self.now)
            for sink in sinks
        ]
        self.courier = self.couriers[0]
        self.loop = asyncio.Runner()

    def notify(self, *alarms):
        outcome = Outcome(states={}, events=batch_of(alarms), notices=list(alarms))
        self.store.checkpoint(outcome, ZERO + self.now)
        for courier in self.couriers:
            courier.wake()

    def wait(self, seconds):
        end = self.now + seconds
        while (due := min(self.loop.run(courier.turn()) for courier in self.couriers)) <= end:
            self.now = max(self.now, due)
        self.now = end

    def close(self):
        for courier in self.couriers:
            self.loop.run(courier.sink.close())
        self.loop.close()
        self.disk.close()
