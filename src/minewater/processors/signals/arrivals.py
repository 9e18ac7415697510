"""Picks out of a frame the values that formulas read, with all that is known of each."""

from collections.abc import Container, Iterator

import numpy as np

from minewater.core.batch import EXACT, HISTORY, RETRIED, UNDATED, WHOLE_DAY, numbered
from minewater.core.formula import amount_of
from minewater.core.times import DAY_S, MINUTE_S
from minewater.processors.alarms.cadence import SHORTEST_INTERVAL_S
from minewater.processors.alarms.evidence import FAILED
from minewater.processors.frame import EARLY, Frame
from minewater.processors.signals.partners import Arrival
from minewater.processors.signals.trails import Point
from minewater.processors.tracks import Ints, Records
from minewater.site.file import Site
from minewater.site.formulas import Series

FIRST_GAP_S = 20 * MINUTE_S  # until a series has had two values
HANDED_ON = WHOLE_DAY | HISTORY | RETRIED | UNDATED | EARLY  # the marks that a result takes


def arrivals_in(
    frame: Frame, places: Ints, wanted: Container[Series], site: Site
) -> Iterator[tuple[Series, Arrival]]:
    """`places` are those of the rows that the frame began with."""
    batch, (names, series) = frame.batch, frame.batch.series()
    flags = batch.flags * (frame.doubts == FAILED)
    cells = [[frame.row_of, series, batch.values, batch.bounds, flags, frame.doubts, frame.gaps_s]]
    for answers in frame.answers:
        at, column = np.nonzero(~np.isnan(answers.values))
        rows, none = answers.rows[at], np.full(len(at), EXACT)
        gaps_s = np.minimum.reduceat(frame.gaps_s, frame.starts[:-1])[rows]
        signals = column + len(names), answers.values[at, column], none, none
        cells.append([rows, *signals, answers.doubts[at, column], gaps_s])
        names += answers.names
    rows, series, values, bounds, flags, doubts, gaps_s = map(
        np.concatenate, zip(*cells, strict=True)
    )
    amounts, own = np.empty((3, len(rows))), frame.rows[rows]
    for number, name in enumerate(names):
        chosen = series == number
        amounts[:, chosen] = amount_of(name, values[chosen], bounds[chosen])
    pairs, pair_of = numbered(zip(own["station"].tolist(), series.tolist(), strict=True))
    keys = [(batch.stations[station], names[name]) for station, name in pairs]
    stated_s = np.array([site.stations[at].stated_gaps_s(name) for at, name in keys])
    columns = (
        *(pair_of, places[frame.origins][rows], own["received"], own["marks"] & HANDED_ON),
        *(own["time"], *amounts, *_paces_s(own, gaps_s, stated_s.reshape(-1, 2)[pair_of])),
        *(np.ones(len(rows), int), flags, doubts, own["marks"] & WHOLE_DAY),
    )
    used: Records = np.array([key in wanted for key in keys], bool)[pair_of]
    for pair, place, received, marks, *point in zip(
        *(c[used].tolist() for c in columns), strict=True
    ):
        yield keys[pair], Arrival(place, point[0], received, marks, Point(*point))


def _paces_s(rows: Records, learned_s: Records, stated_s: Records) -> Records:
    """The usual gap and the delay, rounded as they are stored, so a restart changes nothing."""
    gaps_s = np.where(rows["marks"] & WHOLE_DAY, DAY_S, FIRST_GAP_S)
    learned_s = np.maximum(learned_s, SHORTEST_INTERVAL_S * (learned_s > 0))
    for better_s in (stated_s[:, 1], learned_s, stated_s[:, 0]):
        gaps_s = np.where(better_s > 0, better_s, gaps_s)
    delays_s = np.where(rows["marks"] & HISTORY, 0, np.maximum(rows["received"] - rows["time"], 0))
    return np.array([gaps_s, delays_s], np.float32)
