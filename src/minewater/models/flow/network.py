"""Fits the LSTM. The only module that imports TensorFlow."""

import os
from typing import Any

from tqdm import tqdm

from minewater.errors import UserError
from minewater.models.stored import Floats

# The paper's settings for its station 2.
UNITS = 50
RECURRENT_DROPOUT = 0.2
MAX_NORM = 3
BATCH_SIZE = 4
LEARNING_RATE = 0.001
EPOCHS = 80


def fit_network(steps: Floats, targets: Floats, seed: int, title: str, epochs: int = EPOCHS) -> Any:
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
    keras.utils.set_random_seed(seed)

    network = keras.Sequential(
        [
            keras.Input(steps.shape[1:]),
            keras.layers.LSTM(
                UNITS,
                recurrent_dropout=RECURRENT_DROPOUT,
                kernel_constraint=keras.constraints.MaxNorm(MAX_NORM),
                unroll=True,
            ),
            keras.layers.Dense(1),
        ]
    )
    # Batches of four leave the last weights noisy, so the running average of them is kept.
    optimizer = keras.optimizers.Adam(LEARNING_RATE, use_ema=True, ema_momentum=0.99)
    network.compile(optimizer, "mse", steps_per_execution=128)
    with tqdm(desc=title, total=epochs, unit=" epochs", leave=False, disable=None) as bar:
        progress = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: bar.update())
        network.fit(steps, targets, BATCH_SIZE, epochs, verbose=0, callbacks=[progress])
    return network
