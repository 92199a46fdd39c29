"""The batch solver: SVMs in the dual, all on one Gram matrix."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
import sklearn
from sklearn.svm import SVC

from goldsearch.arrays import Floats
from goldsearch.concepts.problem import Examples, Fit, Task
from goldsearch.indexing.workers import usable_cores
from goldsearch.search.parallel import in_parallel

MOST_EXAMPLES = 6000
_PANEL_BYTES = 160 << 20
_FIRST_OF_EACH_CLASS = 300
_TOLERANCE = 0.02
_NEAR_MARGIN = 0.1  # such examples tend to cross it in the next round, which would then need one more
_MOST_THREADS = 4
_MOST_KEPT = 256

_Solution: TypeAlias = tuple[Floats, float, Floats]
"""The duals, the bias and the scores."""


class DualSolver:
    def __init__(self, examples: Examples) -> None:
        self.examples = examples
        self._solved: dict[object, _Solution] = {}
        self._panels = examples.chunks(np.arange(examples.count), _PANEL_BYTES)
        self._gram = np.empty((examples.count, examples.count), np.float32)
        spans = [slice(panel[0], panel[-1] + 1) for panel in self._panels]
        for done, (panel, span) in enumerate(zip(self._panels, spans, strict=True)):
            features = examples.features(panel)
            self._gram[span, span] = features @ features.T
            for other, other_span in zip(self._panels[:done], spans, strict=False):
                self._gram[span, other_span] = features @ examples.features(other).T
                self._gram[other_span, span] = self._gram[span, other_span].T

    def fits(self, tasks: Sequence[Task]) -> Iterator[Fit]:
        # LIBSVM lets go of the GIL, but the Python around it is about a third of the work.
        solutions = in_parallel(self._solution, tasks, min(usable_cores(), _MOST_THREADS))
        duals, biases, scores = map(np.array, zip(*solutions, strict=True))

        def models() -> tuple[Floats, Floats]:
            parts = (duals[:, panel] @ self.examples.features(panel) for panel in self._panels)
            return sum(parts, np.zeros((len(tasks), self.examples.size), np.float32)), biases

        yield Fit(1, lambda: scores, models)

    def _solution(self, task: Task) -> _Solution:
        """The first are kept, because choosing the settings solves tasks that measuring the result needs again."""
        key = task.signs.tobytes(), task.cost, None if task.weights is None else task.weights.tobytes()
        solution = self._solved.get(key) or self._solve(task)
        if len(self._solved) < _MOST_KEPT:
            self._solved[key] = solution
        return solution

    def _solve(self, task: Task) -> _Solution:
        """Solve on the examples nearest the other class, add those that this gets wrong, and repeat.

        Most examples are far from the margin, so the result is that of all of them at a fraction of the work.
        """
        yes, no = np.flatnonzero(task.signs > 0), np.flatnonzero(task.signs < 0)
        # Features are centred, so likeness to the smaller class alone ranks the examples well enough to start.
        leaning = self._gram[min(yes, no, key=len)].sum(axis=0) * (1 if len(yes) <= len(no) else -1)
        working = np.concatenate(
            [yes[np.argsort(leaning[yes])[:_FIRST_OF_EACH_CLASS]], no[np.argsort(-leaning[no])[:_FIRST_OF_EACH_CLASS]]]
        )
        while True:
            # In the order of the matrix, its entries are gathered faster.
            working.sort()
            rows = self._gram[working]
            with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
                machine = SVC(kernel="precomputed", C=1, tol=_TOLERANCE, shrinking=False)
                machine.fit(rows.take(working, axis=1), task.signs[working], sample_weight=task.costs(working))
            duals = np.zeros(self.examples.count, np.float32)
            duals[working[machine.support_]] = machine.dual_coef_[0]
            scores = duals[working] @ rows + np.float32(machine.intercept_[0])
            margins = np.where(task.signs == 0, np.inf, task.signs * scores)
            margins[working] = np.inf
            if margins.min() > 1 - 2 * _TOLERANCE:
                return duals, machine.intercept_[0], scores
            worst = np.argsort(margins)[: len(working)]
            working = np.concatenate([working, worst[margins[worst] < 1 + _NEAR_MARGIN]])
