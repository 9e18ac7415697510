"""Fits an LSTM. The only module that imports TensorFlow."""

import os
import sys
from functools import lru_cache
from math import ceil
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minewater.core.errors import UserError
from minewater.models.flow.lstm import WEIGHTS, Lstm
from minewater.models.stored import Arrays, Floats

VALIDATION_SHARE = 0.15
EPOCHS_A_CHECK, PATIENCE_CHECKS = 5, 4
BATCHES_A_CALL = 256
MOST_STEPS = 8000  # so that decades of daily gaugings train as quickly as a few hundred


class Settings(NamedTuple):
    """The defaults are the paper's for its station 2."""

    units: int = 50
    recurrent_dropout: float = 0.2
    max_norm: float = 3
    input_dropout: float = 0.0
    weight_decay: float = 0.0
    batch_size: int = 4
    learning_rate: float = 0.001
    epochs: int = 80
    stop_early: bool = True


def load_keras() -> ModuleType:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # its sums vary in order between runs
    try:
        import keras
        import tensorflow
    except ImportError:
        raise UserError(
            'training a flow model needs TensorFlow: in the checkout, run pip install ".[train]"'
        ) from None
    tensorflow.config.experimental.enable_op_determinism()
    return keras  # type: ignore[no-any-return]


def build_network(settings: Settings, window_shape: tuple[int, ...], seed: int) -> Any:
    keras = load_keras()
    keras.utils.set_random_seed(seed)
    lstm = keras.layers.LSTM(
        settings.units,
        dropout=settings.input_dropout,
        recurrent_dropout=settings.recurrent_dropout,
        kernel_constraint=keras.constraints.MaxNorm(settings.max_norm),
    )
    return keras.Sequential([keras.Input(window_shape), lstm, keras.layers.Dense(1)])


def export_network(network: Any) -> Arrays:
    return dict(zip(WEIGHTS, network.get_weights(), strict=True))


class Trainer:
    """A network and its compiled training loop.

    Keras's own `fit` compiles anew for each network, and spends longer between such small batches
    than on them. This compiles once for all the folds, and runs many batches in a call.
    """

    def __init__(self, settings: Settings, window_shape: tuple[int, ...]) -> None:
        self._network = network = build_network(settings, window_shape, 0)
        # Small batches leave the last weights noisy, so the running average of them is kept.
        self._adam = load_keras().optimizers.Adam(
            settings.learning_rate, weight_decay=settings.weight_decay or None, use_ema=True
        )
        network.compile(self._adam, "mse")
        self._adam.build(network.trainable_variables)
        self._adam_at_first = [variable.numpy() for variable in self._adam.variables]
        import tensorflow as tf

        def loop(steps: Any, targets: Any, batches: Any) -> None:
            def one(batch: Any) -> Any:
                network.train_step((steps[batch], targets[batch]))
                return (batch + 1,)

            tf.while_loop(lambda batch: batch < batches, one, (0,))

        # Not every build of TensorFlow for Windows has the XLA compiler.
        self._loop = tf.function(loop, autograph=False, jit_compile=sys.platform != "win32")

    def start_from(self, untrained: Any) -> None:
        """Take its weights, and the seeds of its dropout."""
        variables = self._network.variables + self._adam.variables
        for ours, value in zip(variables, untrained.variables + self._adam_at_first, strict=True):
            ours.assign(value)

    def learn(
        self, steps: NDArray[np.float32], targets: NDArray[np.float32], batches: NDArray[np.int64]
    ) -> None:
        """`batches` has a row of rows for each."""
        for first in range(0, len(batches), BATCHES_A_CALL):
            own = batches[first : first + BATCHES_A_CALL]
            rows = np.resize(own, (BATCHES_A_CALL, own.shape[1]))  # one shape, so one compilation
            self._loop(steps[rows], targets[rows], np.array(len(own), np.int32))

    def averaged(self) -> Arrays:
        latest = self._network.get_weights()
        self._adam.finalize_variable_values(self._network.trainable_variables)
        averaged = export_network(self._network)
        self._network.set_weights(latest)
        return averaged


_trainer = lru_cache(maxsize=2)(Trainer)


def fit_network(steps: Floats, targets: Floats, settings: Settings, seed: int) -> Arrays:
    """With `stop_early`, it keeps the weights that did best on some rows that it did not learn."""
    trainer = _trainer(settings, steps.shape[1:])
    trainer.start_from(build_network(settings, steps.shape[1:], seed))
    random = np.random.default_rng(seed)
    order = random.permutation(len(targets))
    held, seen = np.split(order, [int(VALIDATION_SHARE * len(order)) * settings.stop_early])
    batch_size = settings.batch_size
    while len(seen) * settings.epochs > MOST_STEPS * batch_size:
        batch_size *= 2
    shape = ceil(len(seen) * EPOCHS_A_CHECK / batch_size), batch_size
    single = steps.astype(np.float32), targets.astype(np.float32)

    weights, errors = [], []
    for check in range(ceil(settings.epochs / EPOCHS_A_CHECK)):
        rows = random.permutation(np.tile(seen, EPOCHS_A_CHECK))
        trainer.learn(*single, np.resize(rows, shape))
        weights.append(trainer.averaged())
        if len(held):
            predicted = Lstm(weights[-1], steps.shape[2]).predict(steps[held])
            errors.append(np.mean((predicted - targets[held]) ** 2))
            if check - np.argmin(errors) >= PATIENCE_CHECKS:
                break
    return weights[np.argmin(errors) if errors else -1]
