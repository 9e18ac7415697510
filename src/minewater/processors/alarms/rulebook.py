"""Which rules apply at which station, each made ready to run."""

import hashlib
from collections import defaultdict
from functools import partial
from math import inf

import msgspec
from msgspec.structs import replace

from minewater.core.batch import Panel
from minewater.core.events import SITE_STATION
from minewater.core.place import PLACE
from minewater.core.quantities import is_about_identity, model_of
from minewater.core.series.registry import fractions_of
from minewater.core.words import say, series_name
from minewater.models.catalog import Catalog
from minewater.processors.alarms.conditions import Test
from minewater.processors.alarms.trigger import Trigger
from minewater.processors.alarms.uneventful import ruled_by
from minewater.processors.permit.account import accounts
from minewater.processors.permit.statements import rules_of
from minewater.processors.stages import STAGES
from minewater.processors.state import StationState
from minewater.site.built_in import DRAW_DOWN
from minewater.site.file import Site
from minewater.site.rules import Rule

REVERSE_FLOW_SHARE = 0.1  # of a station's lowest limit on high flow
REVERSE_FLOW_M3S = 0.01  # where it has no such limit

Tests = list[tuple[Trigger, Test]]  # in the order of the rules


class Rulebook:
    def __init__(self, site: Site, catalog: Catalog) -> None:
        self.site = site
        self.catalog = catalog
        self.watched = site.watched
        self.by_id = {rule.id: rule for rule in site.all_rules()}
        self.versions = {rule.id: _version(rule) for rule in self.by_id.values()}
        self.at: dict[str, dict[str, Trigger]] = defaultdict(dict)
        # Where the site file promises a signal, and does not merely allow for it.
        self._promised: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
        # By the alarm's station and the signal's, then by the model that gives the signal.
        self.tests: dict[tuple[str, str], dict[str, Tests]] = defaultdict(dict)
        self.followers: dict[str, list[str]] = {}  # the other stations whose rules read each one
        followed = defaultdict[str, frozenset[str]](frozenset)
        own = {rule.id for rule in site.rules}
        for trigger in (Trigger(rule) for rule in self.by_id.values() if rule.conditions):
            rule = trigger.rule
            promises = {test.key: (rule.id, test.signal) for test in trigger.tests}
            for test in (test for test in trigger.tests if test.station):
                followed[test.station] |= set(test.reads)
            for station in catalog.stations_of(rule, site):
                self.at[station][rule.id] = trigger
                stated = True
                for test in trigger.tests:
                    source, model = test.station or station, model_of(test.signal)
                    self.tests[station, source].setdefault(model, []).append((trigger, test))
                    declared = {*site.stations[source].measures, *site.stations[source].formulas}
                    stated &= bool(model or declared.intersection(fractions_of(test.signal)))
                if rule.stations or (rule.id in own and stated) or rule.id == DRAW_DOWN:
                    self._promised[station] |= promises
        self.accounts = accounts(site)  # by station, and then by the name of a permit limit
        for station, limits in self.accounts.items():
            for name, account in limits.items():
                for rule, promise in rules_of(name, account.limit, self.by_id):
                    trigger = self.at[station][rule.id] = Trigger(rule)
                    self._promised[station] |= {rule.id: promise} if promise else {}
        for station, source in (pair for pair in self.tests if pair[0] != pair[1]):
            self.followers.setdefault(source, []).append(station)
        # The measurements that rules judge at each station, that its models read, and both.
        self.ruled = {
            name: frozenset(n for _, test in self.on_measurements(name) for n in test.speaks_for_it)
            for name in site.stations
        }
        self.ruled[SITE_STATION] = frozenset().union(*self.ruled.values())
        self.modelled: dict[str, set[str]] = {name: set() for name in self.ruled}
        self.signals: dict[str, Panel] = {}  # that the stages give at each station
        for name in site.stations:
            self.signals[name] = tuple(s for stage in STAGES for s in stage.writes(catalog, name))
            for at, series in (
                pair for stage in STAGES for pair in stage.reads(site, catalog, name)
            ):
                self.modelled[at].add(series)
        self.needs = {name: self.ruled[name] | self.modelled[name] for name in self.ruled}
        for limit in site.limits:
            self.needs |= {name: self.needs[name].union(limit.needs) for name in limit.stations}

        # The first station with the same settings and rules, which stands for each in plans.
        firsts: dict[object, str] = {}
        self.first_alike = {
            name: firsts.setdefault(
                (
                    repr(replace(own, **dict.fromkeys(PLACE))),
                    name in followed and name,
                    *self.at[name],
                ),
                name,
            )
            for name, own in site.stations.items()
        }
        ruled = {
            name: ruled_by([*self.at[name].values()], followed[name]) for name in firsts.values()
        }
        self.ruled_series = defaultdict(
            partial(ruled_by, []), {name: ruled[first] for name, first in self.first_alike.items()}
        )

    def on_measurements(self, station: str) -> Tests:
        """The conditions on a station's measurements, wherever their alarms stand."""
        each = (self.tests[own, station] for own in (station, *self.followers.get(station, ())))
        return [pair for tests in each for pair in tests.get("", ())]

    def awaited(self, station: str, state: StationState) -> list[tuple[str, str]]:
        """Each rule and signal that was promised here, and has never arrived."""
        promised = self._promised[station]
        if promised.keys() <= state.watches.keys():
            return []
        return [pair for key, pair in promised.items() if key not in state.watches]

    def rule_at(self, station: str, rule_id: str) -> Rule | None:
        rule = self.by_id.get(rule_id) if station in self.ruled else None
        if rule and rule.conditions:
            return rule if rule_id in self.at.get(station, ()) else None
        return rule if rule and station in (rule.stations or [station]) else None

    def least_flow_m3s(self, station: str) -> float:
        """A broken 4-20 mA loop reads a quarter of its span below zero, and a meter at rest only
        a little. A limit at or below zero says that the water may truly run backwards."""
        tests = [test for _, test in self.on_measurements(station) if test.signal == "flow_m3s"]
        limits = [test.own for test in tests if not test.span_s]
        if not tests or any(own.limit <= 0 for own in limits):
            return -inf
        highs = (REVERSE_FLOW_SHARE * own.limit for own in limits if own.sign > 0)
        return -min(highs, default=REVERSE_FLOW_M3S)


def no_signal_text(awaited: list[tuple[str, str]]) -> str:
    text = "; ".join(
        say(
            "never-arrived-for", name=series_name(signal) if model_of(signal) else signal, rule=rule
        )
        for rule, signal in awaited
    )
    ions = any(is_about_identity(signal) for _, signal in awaited)
    return say("aside", what=text, why=say("needs-ions")) if ions else text


def _version(rule: Rule) -> str:
    settings = msgspec.json.encode(rule, enc_hook=lambda duration: duration.seconds)
    return hashlib.sha256(settings).hexdigest()[:12]
