"""The streaming solver: stochastic gradient descent over shuffled chunks, as in section 6 of the GOLD paper."""

from collections.abc import Iterator, Sequence

import numpy as np
import sklearn
from sklearn.linear_model import SGDClassifier

from goldsearch.arrays import Floats, Integers
from goldsearch.concepts.problem import Examples, Fit, Task

_CHUNK_BYTES = 24 << 20
_LEAST_CHUNKS = 8
_CHECKPOINTS = (2, 4, 8, 16, 32)
_FIRST_RATE = 0.5
_MARGIN_SLACK = 0.1


class _Descent:
    """One task's classifier, and the running average of its weights, which is what counts as the model."""

    def __init__(self, task: Task, size: int, bias_rate: float) -> None:
        self.task, self.bias_rate = task, bias_rate
        self.penalty = 1 / (task.cost * np.count_nonzero(task.signs))
        self.machine = SGDClassifier(loss="hinge", learning_rate="constant", shuffle=False)
        self.current = np.zeros(size + 1, np.float32)
        self.average = np.zeros(size + 1, np.float32)

    def step(self, numbers: Integers, features: Floats, scores: Floats, rate: float) -> None:
        """Examples well beyond the margin would only shrink the weights, so the rest do that on their behalf."""
        signs = self.task.signs[numbers]
        near = np.flatnonzero((signs != 0) & (signs * scores < 1 + _MARGIN_SLACK))
        if not len(near):
            return
        # scikit-learn has one rate. It is lowered for the bias, and longer features make up for that in the weights.
        stretch = self.bias_rate**-0.5
        self.machine.eta0 = rate * self.bias_rate
        self.machine.alpha = self.penalty * np.count_nonzero(signs) / len(near) / self.bias_rate
        weights = self.task.costs(numbers[near]) / self.task.cost
        stretched = features[near]
        stretched *= stretch
        self.machine.partial_fit(stretched, signs[near], classes=np.array([-1, 1]), sample_weight=weights)
        self.current[:-1], self.current[-1] = self.machine.coef_[0] * stretch, self.machine.intercept_[0]


class StreamingSolver:
    def __init__(self, examples: Examples, *, bias_rate: float = 1, least_steps: int = 0) -> None:
        """No fit but the last is given before `least_steps` examples have been seen."""
        self.examples, self._bias_rate, self._least_steps = examples, bias_rate, least_steps

    def fits(self, tasks: Sequence[Task]) -> Iterator[Fit]:
        descents = [_Descent(task, self.examples.size, self._bias_rate) for task in tasks]
        random, steps = np.random.default_rng(0), 0
        # The average is taken once a chunk, and needs several to smooth out the steps.
        chunk_bytes = min(_CHUNK_BYTES, 4 * self.examples.size * self.examples.count // _LEAST_CHUNKS)

        def models() -> tuple[Floats, Floats]:
            averages = np.array([descent.average for descent in descents])
            return averages[:, :-1], averages[:, -1]

        def scores() -> Floats:
            weights, biases = models()
            chunks = self.examples.chunks(np.arange(self.examples.count), _CHUNK_BYTES)
            return np.concatenate([weights @ self.examples.features(c).T + biases[:, None] for c in chunks], axis=1)

        for epoch in range(1, _CHECKPOINTS[-1] + 1):
            for numbers in self.examples.chunks(random.permutation(self.examples.count), chunk_bytes):
                steps += 1
                features, current = self.examples.features(numbers), np.array([d.current for d in descents])
                all_scores = current[:, :-1] @ features.T + current[:, -1:]
                with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
                    for descent, chunk_scores in zip(descents, all_scores, strict=True):
                        descent.step(numbers, features, chunk_scores, _FIRST_RATE / np.sqrt(epoch))
                        # Later weights count for more, since the first ones are far from the optimum.
                        descent.average += (descent.current - descent.average) * np.float32(4 / (steps + 3))
            is_ripe = epoch * self.examples.count >= self._least_steps
            if epoch == _CHECKPOINTS[-1] or (epoch in _CHECKPOINTS and is_ripe):
                yield Fit(epoch, scores, models)
