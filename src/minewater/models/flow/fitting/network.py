"""Fits an LSTM. The only module that imports TensorFlow."""

import os
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from minewater.core.errors import UserError
from minewater.models.flow.lstm import WEIGHTS
from minewater.models.stored import Arrays, Floats

VALIDATION_SHARE = 0.15
EPOCHS_A_CHECK, PATIENCE_CHECKS = 5, 4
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


def fit_network(steps: Floats, targets: Floats, settings: Settings, seed: int) -> Any:
    keras = load_keras()
    keras.utils.set_random_seed(seed)
    lstm = keras.layers.LSTM(
        settings.units,
        dropout=settings.input_dropout,
        recurrent_dropout=settings.recurrent_dropout,
        kernel_constraint=keras.constraints.MaxNorm(settings.max_norm),
        unroll=True,
    )
    network = keras.Sequential([keras.Input(steps.shape[1:]), lstm, keras.layers.Dense(1)])
    # Small batches leave the last weights noisy, so the running average of them is kept.
    optimizer = keras.optimizers.Adam(
        settings.learning_rate, weight_decay=settings.weight_decay or None, use_ema=True
    )
    network.compile(optimizer, "mse", steps_per_execution=256)

    order = np.random.default_rng(seed).permutation(len(targets))
    held, seen = np.split(order, [int(VALIDATION_SHARE * len(order)) * settings.stop_early])
    steps, targets = steps.astype(np.float32), targets.astype(np.float32)
    options: dict[str, Any] = {}
    if settings.stop_early:
        stop = keras.callbacks.EarlyStopping(patience=PATIENCE_CHECKS, restore_best_weights=True)
        options = {
            "validation_data": (steps[held], targets[held]),
            "validation_batch_size": len(held),
            "callbacks": [keras.callbacks.SwapEMAWeights(swap_on_epoch=True), stop],
        }
    # Keras spends longer between epochs than in one, so it is handed several at a time.
    rows = np.tile(seen, EPOCHS_A_CHECK)
    batch_size = max(settings.batch_size, len(seen) * settings.epochs // MOST_STEPS)
    checks = settings.epochs // EPOCHS_A_CHECK
    network.fit(steps[rows], targets[rows], batch_size, checks, verbose=0, **options)
    return network


def export_network(network: Any) -> Arrays:
    return dict(zip(WEIGHTS, network.get_weights(), strict=True))
