"""The numbers that training finds: a stack of affine layers, run by NumPy."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

Layer = tuple[np.ndarray, np.ndarray]  # W (outputs × inputs) and b
ACTIVATIONS = RELU, COSINE = "relu", "cos"
_BLOCK = 512  # rows, whose hidden layers then stay in the cache


@dataclass
class Network:
    """`activation` stands between the layers.

    With several `modes`, the last layer gives an output for each and then a score for each, and
    the best-scoring output is taken. `memory` is a GRU's input layer and its recurrent layer; the
    stack then sees the input followed by the GRU's state.
    """

    layers: list[Layer]
    activation: str = RELU
    modes: int = 1
    memory: list[Layer] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._remembered = np.zeros(self.memory[1][0].shape[1] if self.memory else 0)

    @property
    def input_size(self) -> int:
        return (self.memory or self.layers)[0][0].shape[1]

    @property
    def output_size(self) -> int:
        return len(self.layers[-1][1]) // self.modes - (self.modes > 1)

    def __call__(self, inputs: np.ndarray, remember: bool = True) -> np.ndarray:
        """The output for one input, or for each row. With a memory, the rows are successive steps.

        Without `remember`, the memory is read and stays as it is.
        """
        if self.memory:
            if inputs.ndim == 2:
                return np.array([self(row, remember) for row in inputs])
            if remember:
                self._remember(inputs)
            inputs = np.concatenate((inputs, self._remembered))
        elif inputs.ndim == 2 and len(inputs) > _BLOCK:
            starts = range(0, len(inputs), _BLOCK)
            return np.concatenate([self(inputs[start : start + _BLOCK]) for start in starts])
        weights, bias, _ = self._plan[-1]
        inputs = self._through_hidden(inputs).dot(weights)
        if bias is not None:
            inputs += bias
        return inputs if self.modes == 1 else self._best_mode(inputs)

    def last_inputs(self, inputs: np.ndarray) -> np.ndarray:
        """What the last layer sees for one input, with the memory as it is."""
        return self._through_hidden(np.concatenate((inputs, self._remembered)))

    def _through_hidden(self, inputs: np.ndarray) -> np.ndarray:
        for weights, bias, floor in self._plan[:-1]:
            inputs = inputs.dot(weights)
            if bias is not None:
                inputs += bias
            if self.activation == RELU:
                np.maximum(inputs, floor, out=inputs)
            else:
                np.cos(inputs, out=inputs)
        return inputs

    def _remember(self, inputs: np.ndarray) -> None:
        """One step of the GRU, whose rows are its reset gate, its update gate and its news."""
        (given, given_bias), (own, own_bias) = self.memory
        seen = (given.dot(inputs) + given_bias).reshape(3, -1)
        kept = (own.dot(self._remembered) + own_bias).reshape(3, -1)
        reset, update = 0.5 + 0.5 * np.tanh((seen[:2] + kept[:2]) / 2)
        news = np.tanh(seen[2] + reset * kept[2])
        self._remembered = news + update * (self._remembered - news)

    def _best_mode(self, results: np.ndarray) -> np.ndarray:
        outputs = results[..., : -self.modes].reshape(*results.shape[:-1], self.modes, -1)
        best = results[..., -self.modes :].argmax(axis=-1)
        return outputs[best] if results.ndim == 1 else outputs[np.arange(len(best)), best]

    @cached_property
    def _plan(self) -> list[tuple[np.ndarray, np.ndarray | None, np.ndarray]]:
        """Each layer's `Wᵀ`, its bias unless that is zero, and zeros to compare its output with."""
        return [(w.T, bias if bias.any() else None, np.zeros(len(bias))) for w, bias in self.layers]

    def after(self, weights: np.ndarray, centre: np.ndarray) -> "Network":
        """The network that gives this one's output for the input `weights @ (x − centre)`."""
        size = self.input_size

        def folded(layer: Layer) -> Layer:
            direct = layer[0][:, :size] @ weights
            return np.hstack((direct, layer[0][:, size:])), layer[1] - direct @ centre

        memory = [folded(self.memory[0]), self.memory[1]] if self.memory else []
        return replace(self, layers=[folded(self.layers[0]), *self.layers[1:]], memory=memory)

    def rescaled(self, scale: np.ndarray | float, offset: np.ndarray | float = 0.0) -> "Network":
        """The network whose output is this one's, times `scale`, plus `offset`."""
        weights, bias = self.layers[-1]
        scales, offsets = np.ones(len(bias)), np.zeros(len(bias))
        for table, values in ((scales, scale), (offsets, offset)):
            table[: self.modes * self.output_size].reshape(self.modes, -1)[:] = values
        last = weights * scales[:, None], bias * scales + offsets
        return replace(self, layers=[*self.layers[:-1], last])
