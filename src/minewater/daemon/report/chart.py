"""A month's chart, as SVG that needs no script and prints in grey."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from math import floor, log10
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minewater.models.stored import Floats

WIDTH, HEIGHT = 720, 180
LEFT, RIGHT, TOP, BOTTOM = 52, 610, 24, 160  # of the plot. Levels are named to its right
LABEL_HEIGHT, RAIN_HEIGHT = 12, 40
MOST_DOTS = 100
GAP_WIDTH = 9  # half a day, at which a logger's line is broken


class Level(NamedTuple):
    label: str
    values: Floats  # one, or one for each point
    kind: str  # its class


@dataclass
class Chart:
    title: str
    unit: str
    edges: Floats  # of the month's days
    times: Floats
    values: Floats  # NaN breaks the line
    levels: list[Level] = field(default_factory=list)
    hollow: NDArray[Any] | None = None  # bounds, and results that do not count
    apart: NDArray[Any] | None = None  # the line passes these by
    bad: NDArray[Any] | None = None
    rain: Floats | None = None  # for each day
    rain_label: str = ""
    from_zero: bool = True

    def svg(self) -> str:
        seen = np.concatenate([self.values, *(level.values for level in self.levels)])
        ticks = _ticks(seen[np.isfinite(seen)], self.from_zero, self.rain is not None)
        self._span = ticks[0], ticks[-1]
        parts = [*self._axes(ticks), *self._rain(), *self._levels(), *self._points()]
        title = f"<title>{escape(self.title)}</title>"
        return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img">{title}{"".join(parts)}</svg>'

    def _x(self, times: Any) -> Any:
        share = (times - self.edges[0]) / (self.edges[-1] - self.edges[0])
        return np.round(LEFT + np.clip(share, 0, 1) * (RIGHT - LEFT), 1)

    def _y(self, values: Any) -> Any:
        low, high = self._span
        return np.round(BOTTOM - (values - low) / (high - low) * (BOTTOM - TOP), 1)

    def _axes(self, ticks: Floats) -> Iterator[str]:
        yield _text(LEFT - 6, TOP - 12, self.unit, "end")
        for tick, y in zip(ticks.tolist(), self._y(ticks).tolist(), strict=True):
            yield f'<path class="grid" d="M{LEFT} {y}H{RIGHT}"/>'
            yield _text(LEFT - 6, y + 3, f"{tick + 0:.6g}", "end")
        xs = self._x(self.edges).tolist()
        yield '<path class="grid" d="' + "".join(f"M{x} {BOTTOM}v4" for x in xs) + '"/>'
        for day in range(0, len(xs) - 1, 2):
            yield _text((xs[day] + xs[day + 1]) / 2, BOTTOM + 14, str(day + 1), "middle")

    def _rain(self) -> Iterator[str]:
        if self.rain is not None and (most := np.nanmax(self.rain)) > 0:
            xs = self._x(self.edges).tolist()
            for day in np.flatnonzero(self.rain > 0).tolist():
                size = f"{xs[day + 1] - xs[day] - 2:.1f}", self.rain[day] / most * RAIN_HEIGHT
                yield (
                    f'<rect class="rain" x="{xs[day] + 1:.1f}" y="{TOP}" '
                    f'width="{size[0]}" height="{size[1]:.1f}"/>'
                )
            yield _text(RIGHT + 6, TOP + 10, self.rain_label)

    def _levels(self) -> Iterator[str]:
        labels = []
        for label, values, kind in self.levels:
            if not (known := np.isfinite(values)).any():
                continue
            ys = self._y(values[known])
            if np.ptp(ys) == 0:
                path = f"M{LEFT} {ys[0]}H{RIGHT}"
            elif len(ys) <= MOST_DOTS:  # each sample has its own
                xs = self._x(self.times[known]).tolist()
                path = "".join(f"M{x - 8:.1f} {y}h16" for x, y in zip(xs, ys.tolist(), strict=True))
            else:
                path = _path(self._x(self.times[known]), ys)
            yield f'<path class="{kind}" d="{path}"/>'
            labels.append((float(ys[-1]), label, kind))
        free = 0.0
        for y, label, kind in sorted(labels):
            yield _text(RIGHT + 6, (free := max(y + 3, free + LABEL_HEIGHT)), label, kind=kind)

    def _points(self) -> Iterator[str]:
        xs, ys, none = self._x(self.times), self._y(self.values), np.zeros(len(self.times), bool)
        hollow, apart, bad = (none if m is None else m for m in (self.hollow, self.apart, self.bad))
        yield f'<path class="line" d="{_path(xs[~apart], ys[~apart])}"/>'
        dots = np.flatnonzero(np.isfinite(ys) & (bad | (len(xs) <= MOST_DOTS)))
        for at in dots[:: len(dots) // MOST_DOTS + 1].tolist():
            kind = "dot" + " hollow" * bool(hollow[at]) + " bad" * bool(bad[at])
            yield f'<circle class="{kind}" cx="{xs[at]}" cy="{ys[at]}" r="{2.5 + bad[at]}"/>'


def _path(xs: Floats, ys: Floats) -> str:
    """Of more points than can be seen, each column keeps its highest and its lowest."""
    if len(xs) > WIDTH:
        xs, firsts = np.unique(xs.round(), return_index=True)
        ends = [reduce.reduceat(ys, firsts) for reduce in (np.fmin, np.fmax)]
        xs, ys = xs.repeat(2), np.column_stack(ends).ravel()
    known = np.isfinite(ys)
    goes_on = known[:-1] & ((np.diff(xs) <= GAP_WIDTH) | (len(xs) <= MOST_DOTS))
    steps = np.where(np.append(False, goes_on), "L", "M")[: len(ys)]
    points = zip(*(own[known].tolist() for own in (steps, xs, ys)), strict=True)
    return "".join(f"{step}{x:g} {y:g}" for step, x, y in points)


def _ticks(values: Floats, from_zero: bool, has_rain: bool) -> Floats:
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    low = min(low, 0) if from_zero else low
    size = (high - low) or abs(high) or 1.0
    high += size * (0.4 if has_rain else 0.02)
    unit = 10.0 ** floor(log10(rough := max(high - low, size) / 4))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough * 0.8)
    return np.asarray(np.arange(floor(low / step), floor(high / step) + 2) * step, float)


def _text(x: float, y: float, text: str, anchor: str = "start", kind: str = "") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text class="{kind}" {place}>{escape(text)}</text>'
