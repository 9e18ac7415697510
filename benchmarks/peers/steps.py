"""The work as a peer does it: scikit-learn, Keras, smoothed z-scores, and the same three rules.

It writes as many signals as minewater, but does less: the shares are only copies of its
probabilities, and it has no unknown-water test, flags, silence, forecast or checks on input.
"""

from math import log, sqrt

import numpy as np

from benchmarks import workload
from minewater.demo.simulator import IONS
from minewater.models.flow.fitting.network import load_keras
from minewater.models.source import chemistry
from minewater.models.source.fitting.forest import grow_forest
from minewater.models.source.fitting.waters import Waters

FACTORS = [name for name in chemistry.PAPER_FACTORS if name not in ("K", "pH", "TDS", "EC")]
WINDOW_DAYS, LEARNING, SIGMAS = 60, 100, 6.0


class Models:
    def __init__(self):
        self.forest = grow_forest(Waters.of(workload.training_samples()), FACTORS, seed=0)
        sources = sorted({sample.source for sample in workload.training_samples()})
        kinds = "probability", "share", "share_low", "share_high"
        self._names = [f"source.{kind}.{source}" for kind in kinds for source in sources]
        self._names += ["source.unknown", "source.flagged"]
        keras = load_keras()  # the paper's network; its weights do not bear on its speed
        layers = keras.Input((10, 2)), keras.layers.LSTM(50, unroll=True), keras.layers.Dense(1)
        self.network = keras.Sequential(layers)
        self.flows([[[0.0, 0.0]] * WINDOW_DAYS])

    def sources(self, samples):
        table = self.forest.predict_proba(chemistry.factor_table(samples, FACTORS))
        table = np.hstack([np.tile(table.round(6), 4), np.zeros((len(table), 2))])
        return [dict(zip(self._names, row, strict=True)) for row in table.tolist()]

    def flows(self, windows):
        """Each window is 60 days of temperature and precipitation, read as ten 6-day means."""
        steps = np.array(windows).reshape(-1, 10, 6, 2).mean(axis=2)
        return self.network.predict(steps, verbose=0, batch_size=len(steps)).ravel().tolist()


def with_day(window, values):
    day = [values["temp_mean_c"], values["precip_mm"]]
    return [*(window or [day] * WINDOW_DAYS)[1:], day]


def watch(state, values, signals):
    """Add `change` and `source.intrusion` to the signals, and update the station's state."""
    count = state["count"] = state.get("count", 0) + 1
    weight, learned = max(1 / count, 0.01), count > LEARNING
    changed = intruded = False
    for name, value in values.items():
        level = log(value + 1e-3)
        mean, variance, recent, usual = state.get(name) or (level, 0.0, level, level)
        spread, surprise = SIGMAS * sqrt(variance), level - mean
        changed = changed or (learned and abs(surprise) > spread)
        recent += 0.35 * (level - recent)
        if not learned:
            usual = mean
        elif name in IONS and abs(recent - usual) > spread:
            intruded = True
        variance += weight * (surprise * surprise - variance)
        state[name] = mean + weight * surprise, variance, recent, usual
    signals["change"], signals["source.intrusion"] = float(changed), float(intruded)


def alarms(state, reading, signals):
    for rule, (signal, above, clear) in workload.RULES.items():
        value = signals[signal] if signal in signals else reading["values"][signal]
        standing = state.get(rule, False)
        if value <= clear if standing else value > above:
            state[rule] = not standing
            step = "cleared" if standing else "raised"
            yield {"station": reading["station"], "rule": rule, "state": step, "value": value}
