"""Train one-against-all linear SVMs: choose their cost and epochs, measure them, and calibrate them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from goldsearch.arrays import Floats
from goldsearch.concepts import dual
from goldsearch.concepts.calibration import Line, Scored, calibrate, guessed
from goldsearch.concepts.problem import Examples, Fit, Solver, Task
from goldsearch.concepts.streaming import StreamingSolver

Item = TypeVar("Item")

ENOUGH_TO_MEASURE = 5
"""With fewer examples than this on either side, an average precision would be noise."""

_FOLDS = 3
_COSTS = (10.0, 1.0, 0.1)  # in order of preference
_WORTHWHILE_GAIN = 0.003
_BIAS_RATE = 0.1  # of the weights' rate; at all of it, each step swings the bias and misjudges the next examples
_LEAST_STEPS = 40_000  # sooner, streamed models are too rough to choose between settings
_CONCEPTS_TO_CHOOSE_VIEW_ON, _CONCEPTS_TO_CHOOSE_COST_ON = 32, 8
_EXAMPLES_TO_CHOOSE_VIEW_ON = 4000
_MOST_SCORES = 16_000_000
_MOST_WEIGHTS = 8_000_000
_LEAST_PREVALENCE, _MOST_PREVALENCE = 0.01, 0.3


@dataclass(frozen=True)
class Target:
    """What is known of one concept, for each example."""

    signs: NDArray[np.int8]
    """1, -1, or 0 where nothing is known."""
    assumed: NDArray[np.bool_] | None = None
    """Negatives that are only a sample of the collection, and may hide positives."""
    hidden_yes: float = 0
    """How many such positives have been set aside."""

    def task(self, cost: float, left_out: int | None = None) -> Task:
        """The SVM on all examples, or on all but one fold."""
        signs = self.signs if left_out is None else np.where(self.folds == left_out, np.int8(0), self.signs)
        if self.assumed is None:
            return Task(signs, cost)
        # The whole sample weighs as much as the positives, so that one hidden among it does little harm.
        share = np.count_nonzero(self.signs > 0) / np.count_nonzero(self.assumed)
        return Task(signs, cost, np.where(self.assumed, min(share, 1), 1))

    def anchor(self, scores: Floats, left_out: int | None = None) -> Line:
        """The map that puts one model's scores on a scale that its siblings from other folds share.

        An SVM's margins are such a scale, unless most negatives are too light to hold theirs.
        """
        if self.assumed is None:
            return Line(1, 0)
        usual, shown = np.median(scores[self.assumed]), np.median(scores[(self.signs > 0) & (self.folds != left_out)])
        slope = 2 / max(float(shown - usual), 1e-3)
        return Line(slope, -1 - slope * float(usual))

    def split(self, scores: Floats) -> Scored:
        yes = scores[self.signs > 0]
        return Scored(yes, scores[self.signs < 0], 1 + self.hidden_yes / len(yes))

    @property
    def smaller_side(self) -> int:
        return min(int(np.count_nonzero(self.signs == sign)) for sign in (1, -1))

    @cached_property
    def folds(self) -> NDArray[np.int8]:
        """Each example's fold. Both classes are dealt out evenly, in a fixed random order."""
        folds = np.zeros(len(self.signs), np.int8)
        order = np.random.default_rng(0).permutation(len(self.signs))
        for sign in (1, -1):
            members = order[self.signs[order] == sign]
            folds[members] = np.arange(len(members)) % _FOLDS
        return folds


class Trained(NamedTuple):
    weights: Floats
    """(concepts, size + 1): for plain vectors, with the bias last. They give calibrated log-odds."""
    average_precisions: list[float | None]
    solver: str
    cost: float
    epochs: int


def train(views: Sequence[Examples], targets: Sequence[Target], *, streaming: bool | None = None) -> Trained:
    """`views` are the same examples with different factors, in order of preference; cross-validation picks one.

    Each target needs a positive and a negative. By default the batch solver is used while its matrix fits.
    """
    streaming = views[0].count > dual.MOST_EXAMPLES if streaming is None else streaming
    solver = _streaming_solver(views, targets) if streaming else _choose_view(map(dual.DualSolver, views), targets)
    cost, epochs = _choose_cost(solver, targets)
    targets = list(targets)
    foldable = [number for number, target in enumerate(targets) if target.smaller_side > 1]
    open_ended = [number for number in foldable if targets[number].assumed is not None]
    for number, scores in _held_out(solver, targets, open_ended, cost, epochs):
        targets[number] = _without_hidden_positives(targets[number], scores)

    held_out = {n: targets[n].split(scores) for n, scores in _held_out(solver, targets, foldable, cost, epochs)}
    sigmoids = dict(zip(held_out, calibrate(list(held_out.values())), strict=True)) if held_out else {}
    models = []
    for group in _groups(range(len(targets)), solver.examples, tasks_each=1):
        fit = _after(epochs, solver.fits([targets[number].task(cost) for number in group]))
        weights = np.column_stack(solver.examples.on_vectors(*fit.models()))
        for number, model, scores in zip(group, weights, fit.scores(), strict=True):
            target = targets[number]
            anchor = target.anchor(scores)
            sigmoid = sigmoids.get(number) or guessed(target.split(anchor.apply(scores)))
            models.append(sigmoid.after(anchor).folded_into(model))
    precisions = [
        average_precision(*held_out[number][:2]) if target.smaller_side >= ENOUGH_TO_MEASURE else None
        for number, target in enumerate(targets)
    ]
    return Trained(np.array(models, np.float32), precisions, "sgd" if streaming else "batch", cost, epochs)


def average_precision(yes: Floats, no: Floats) -> float:
    """The mean of the precision at each positive's score."""
    yes, no = np.sort(yes), np.sort(no)
    right, wrong = len(yes) - np.searchsorted(yes, yes), len(no) - np.searchsorted(no, yes)
    return float(np.mean(right / (right + wrong)))


def _measurable(targets: Sequence[Target], most: int) -> list[int]:
    """The numbers of a random few of the targets that have enough examples to compare settings on."""
    numbers: list[int] = np.random.default_rng(0).permutation(len(targets)).tolist()
    return [number for number in numbers if targets[number].smaller_side >= ENOUGH_TO_MEASURE][:most]


def _choose_view(solvers: Iterator[Solver], targets: Sequence[Target]) -> Solver:
    sample = _measurable(targets, _CONCEPTS_TO_CHOOSE_VIEW_ON)

    def quality(solver: Solver) -> float:
        held_out = _held_out(solver, targets, sample, _COSTS[0], epochs=1)
        return float(np.mean([average_precision(*targets[n].split(scores)[:2]) for n, scores in held_out]))

    chosen, best = next(solvers), None
    for solver in solvers if sample else ():
        best = best or quality(chosen)
        if (found := quality(solver)) > best + _WORTHWHILE_GAIN:
            chosen, best = solver, found
    return chosen


def _streaming_solver(views: Sequence[Examples], targets: Sequence[Target]) -> Solver:
    """The view is chosen on a sample, in the dual: that is quicker, and free of the noise of SGD."""
    some = np.sort(np.random.default_rng(0).permutation(views[0].count)[:_EXAMPLES_TO_CHOOSE_VIEW_ON])
    samples = [replace(view, count=len(some), fetch=lambda numbers: views[0].fetch(some[numbers])) for view in views]
    sampled = [
        Target(t.signs[some], t.assumed[some] if t.assumed is not None and t.assumed[some].any() else None)
        for t in targets
    ]
    chosen = _choose_view(map(dual.DualSolver, samples), sampled).examples
    return StreamingSolver(replace(views[0], factors=chosen.factors), bias_rate=_BIAS_RATE, least_steps=_LEAST_STEPS)


def _choose_cost(solver: Solver, targets: Sequence[Target]) -> tuple[float, int]:
    """The cost and epochs with the best cross-validated AP on some of the concepts. All share them."""
    most = min(_CONCEPTS_TO_CHOOSE_COST_ON, _most_tasks(solver.examples) // (_FOLDS * len(_COSTS)) or 1)
    sample = [targets[number] for number in _measurable(targets, most)]
    best, choice = -1.0, (_COSTS[0], 8)
    trials = list(product(_COSTS, sample))
    for fit in solver.fits(_fold_tasks(trials)) if sample else ():
        precisions = [
            average_precision(*target.split(scores)[:2])
            for (_, target), scores in zip(trials, _out_of_fold(trials, fit), strict=True)
        ]
        previous = choice
        for cost, precision in zip(_COSTS, np.reshape(precisions, (len(_COSTS), -1)).mean(axis=1), strict=True):
            if precision > best + _WORTHWHILE_GAIN:
                best, choice = precision, (cost, fit.epochs)
        if choice == previous:
            break
    return choice


def _held_out(
    solver: Solver, targets: Sequence[Target], numbers: Sequence[int], cost: float, epochs: int
) -> Iterator[tuple[int, Floats]]:
    for group in _groups(numbers, solver.examples, tasks_each=_FOLDS):
        trials = [(cost, targets[number]) for number in group]
        yield from zip(group, _out_of_fold(trials, _after(epochs, solver.fits(_fold_tasks(trials)))), strict=True)


def _fold_tasks(trials: Sequence[tuple[float, Target]]) -> list[Task]:
    return [target.task(cost, fold) for cost, target in trials for fold in range(_FOLDS)]


def _out_of_fold(trials: Sequence[tuple[float, Target]], fit: Fit) -> list[Floats]:
    """For each trial, every example's score from the model that left it out."""
    by_fold = fit.scores().reshape(len(trials), _FOLDS, -1)
    return [
        np.choose(target.folds, [target.anchor(scores, fold).apply(scores) for fold, scores in enumerate(models)])
        for (_, target), models in zip(trials, by_fold, strict=True)
    ]


def _after(epochs: int, fits: Iterator[Fit]) -> Fit:
    """The fit after that many epochs, or the last."""
    fit = next(fits)
    while fit.epochs < epochs and (later := next(fits, None)):
        fit = later
    return fit


def _most_tasks(examples: Examples) -> int:
    return min(_MOST_SCORES // examples.count, _MOST_WEIGHTS // examples.size)


def _groups(items: Sequence[Item], examples: Examples, *, tasks_each: int) -> list[Sequence[Item]]:
    step = max(1, _most_tasks(examples) // tasks_each)
    return [items[start : start + step] for start in range(0, len(items), step)]


def _without_hidden_positives(target: Target, scores: Floats) -> Target:
    """Set aside the sampled pictures that probably show the concept.

    They score as the held-out positives do: above the k-th best of n positives lies k / (n + 1) of them.
    Each k gives a number that also counts some negatives, so the least is taken.
    """
    assert target.assumed is not None
    sampled, best_first = np.flatnonzero(target.assumed), -np.sort(-scores[target.signs > 0])
    above = len(sampled) - np.searchsorted(np.sort(scores[sampled]), best_first, side="right")
    estimates = above * (len(best_first) + 1) / np.arange(1, len(best_first) + 1)
    hidden = int(min(estimates[len(estimates) // 4 :].min(), _MOST_PREVALENCE * len(sampled)))
    signs = target.signs.copy()
    signs[sampled[np.argsort(-scores[sampled])[:hidden]]] = 0
    return replace(target, signs=signs, hidden_yes=max(hidden, _LEAST_PREVALENCE * len(sampled)))
