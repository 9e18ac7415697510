"""Evaluates a Keras LSTM and its dense output from plain arrays, without TensorFlow.

Plain loops, because BLAS rounds differently for different batch sizes.
"""

import numpy as np
from numba import njit

from minewater.models.stored import Arrays, Floats

# In the order of Keras's `get_weights`.
WEIGHTS = ("lstm_kernel", "lstm_recurrent", "lstm_bias", "dense_kernel", "dense_bias")


class Lstm:
    def __init__(self, arrays: Arrays, inputs: int) -> None:
        weights = [np.ascontiguousarray(arrays[name], np.float64) for name in WEIGHTS]
        units = len(weights[1])
        shapes = [(inputs, 4 * units), (units, 4 * units), (4 * units,), (units, 1), (1,)]
        if [array.shape for array in weights] != shapes:
            raise ValueError("its LSTM weights are malformed")
        kernel, recurrent, self._bias, dense, dense_bias = weights
        self._kernel = np.vstack([kernel, recurrent])
        self._dense = np.append(dense, dense_bias)
        self.predict(np.zeros((1, 1, inputs)))  # compile before serving

    def predict(self, steps: Floats) -> Floats:
        return _forward(np.ascontiguousarray(steps), self._kernel, self._bias, self._dense)


@njit(cache=True, nogil=True)
def _sigmoid(x: float) -> float:
    return float(1 / (1 + np.exp(-x)))


@njit(cache=True, nogil=True)
def _forward(steps: Floats, kernel: Floats, bias: Floats, dense: Floats) -> Floats:
    inputs, units = steps.shape[2], len(dense) - 1
    outputs = np.empty(len(steps))
    for window in range(len(steps)):
        joined, cell = np.zeros(inputs + units), np.zeros(units)
        hidden = joined[inputs:]
        for step in steps[window]:
            joined[:inputs] = step
            gates = bias.copy()  # input, forget, candidate, output
            for row in range(len(joined)):
                value = joined[row]
                for column in range(len(gates)):
                    gates[column] += value * kernel[row, column]
            for unit in range(units):
                candidate = _sigmoid(gates[unit]) * np.tanh(gates[2 * units + unit])
                cell[unit] = _sigmoid(gates[units + unit]) * cell[unit] + candidate
                hidden[unit] = _sigmoid(gates[3 * units + unit]) * np.tanh(cell[unit])
        outputs[window] = (hidden * dense[:units]).sum() + dense[units]
    return outputs
