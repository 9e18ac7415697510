"""A site's models, loaded once and checked against its stations and rules."""

from dataclasses import dataclass, field
from functools import cache
from typing import Self

from minewater.core.errors import UserError, quote
from minewater.core.quantities import RARE, UNUSUAL, is_share, is_signal, model_of
from minewater.core.series.registry import fractions_of
from minewater.models import stored
from minewater.models.flow.model import FlowModel, load_flow_model
from minewater.models.source.groups import check_groups
from minewater.models.source.model import SourceModel
from minewater.site.file import Site
from minewater.site.rules import Rule
from minewater.site.settings import suggest
from minewater.site.storage import LEVEL_SIGNALS, OUTLOOK_SIGNALS


@dataclass
class Catalog:
    """Models by station. Stations that name one folder share one model, and so one batch."""

    source: dict[str, SourceModel] = field(default_factory=dict)
    flow: dict[str, FlowModel] = field(default_factory=dict)
    storage: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the names of its signals
    versions: dict[tuple[str, str], str] = field(default_factory=dict)  # by station and kind

    @classmethod
    def load(cls, site: Site) -> Self:
        catalog = cls()
        load_source, load_flow = cache(SourceModel.load), cache(load_flow_model)
        version = cache(stored.version)
        for name, station in site.stations.items():
            if station.storage:
                is_forecast = any(site.stations[n].flow_model for n in station.storage.inflow_from)
                catalog.storage[name] = LEVEL_SIGNALS + OUTLOOK_SIGNALS * is_forecast
            try:
                if station.source_model:
                    catalog.source[name] = load_source(station.source_model)
                    catalog.versions[name, "source"] = version(station.source_model)
                    _check_mine(station.mine, catalog.source[name])
                if station.flow_model:
                    catalog.flow[name] = load_flow(station.flow_model)
                    catalog.versions[name, "flow"] = version(station.flow_model)
            except UserError as error:
                raise UserError(f"stations.{name}: {error}") from None
        models = set(catalog.source.values())
        if models:
            check_groups(site.source_groups, (name for m in models for name in m.spec.sources))
        for model in models:
            model.use_groups(site.source_groups)
        for rule in site.rules:
            catalog._check_rule(rule, site)
        return catalog

    def signals(self, station: str) -> tuple[str, ...]:
        """The model outputs that a station can give."""
        source, flow = self.source.get(station), self.flow.get(station)
        of_source = (*source.signals, UNUSUAL) if source else ()
        return (
            "change",
            RARE,
            "surge",
            *of_source,
            *self.storage.get(station, ()),
            *(flow.signals if flow else ()),
        )

    def version(self, station: str, signals: list[str]) -> str:
        """That of the models behind those signals."""
        kinds = dict.fromkeys(map(model_of, signals))
        return " ".join(filter(None, (self.versions.get((station, kind)) for kind in kinds)))

    def stations_of(self, rule: Rule, site: Site) -> list[str]:
        """Where a rule applies. One that names no station goes wherever it could raise."""
        enough = any if rule.any and not rule.stations else all
        return [
            name
            for name in dict.fromkeys(rule.stations or site.stations)
            if enough(self._can_produce(c.station or name, c.signal, site) for c in rule.conditions)
        ]

    def _can_produce(self, station: str, signal: str, site: Site) -> bool:
        """A station that does not list what it measures might send anything."""
        measures = site.stations[station].measures
        return (
            signal in self.signals(station)
            if is_signal(signal)
            else not measures or not set(fractions_of(signal)).isdisjoint(measures)
        )

    def _check_rule(self, rule: Rule, site: Site) -> None:
        problem = f"rule {quote(rule.id)} could never raise"
        for one in (c for c in rule.conditions if is_share(c.signal)):
            if not (one.rate_over or one.baseline) and one.sign * one.limit >= max(one.sign, 0):
                raise UserError(f"{problem}: {one.signal} lies from 0 to 1: try a limit like 0.5")
        for one in rule.conditions:
            signal, named = one.signal, [one.station] if one.station else rule.stations
            unable = [n for n in named or site.stations if not self._can_produce(n, signal, site)]
            if unable and (named or len(unable) == len(site.stations)):
                offered = {
                    s for n in unable for s in (*self.signals(n), *site.stations[n].measures)
                }
                where = f"station {quote(unable[0])} cannot" if named else "no station can"
                fix = (
                    "give the station a model that has it"
                    if is_signal(signal)
                    else "add it to `measures`"
                )
                if signal.startswith("source.group."):
                    fix = "name it under [source_groups], and give the station a source model"
                fix = suggest(signal, sorted(offered)) or fix
                raise UserError(f"{problem}: {where} produce {signal}: {fix}")
        if not self.stations_of(rule, site):
            raise UserError(f"{problem}: no one station can produce all of its signals")


def _check_mine(mine: str | None, model: SourceModel) -> None:
    if mine is not None and model.spec.mines and not model.knows_mine(mine):
        known = ", ".join(model.spec.mines)
        raise UserError(f"its model has no mine {quote(mine)}: name one of {known}, or none")
