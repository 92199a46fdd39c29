"""`evaluate`: from a data set and recipes to scores."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from goldsearch.arrays import Floats
from goldsearch.encoders.normalise import l2_normalised
from goldsearch.errors import RecipeError
from goldsearch.evaluation import classification
from goldsearch.evaluation.classification import Split, Svm
from goldsearch.evaluation.datasets import Classes, Dataset, Labels, Retrieval
from goldsearch.evaluation.items import keeps_length
from goldsearch.evaluation.retrieval import retrieval_scores
from goldsearch.evaluation.vectors import Describing
from goldsearch.indexing.fitting import pictures_in
from goldsearch.indexing.report import Progress, no_progress
from goldsearch.recipes import Recipe, RecipeLike, load_recipe

RANKINGS = ("paper", "goldsearch")
_Splits = dict[int, list[Split]]


@dataclass(frozen=True)
class Score:
    recipe: str
    dimensions: int
    measure: str
    """`mAP` or `mean class rate`, in percent; or UKBench's `top 4`."""
    value: float
    """The mean of the runs."""
    runs: list[float]
    """One for each split."""
    ranking: str
    """`paper` for the papers' metric or plain SVM; `goldsearch` for the damped space of searches and concepts."""
    train: int | None = None
    """Training pictures: for each class, or in all where pictures have several labels."""
    epochs: int | None = None
    """None unless the solver was SGD."""


def evaluate(
    dataset: Dataset,
    *recipes: RecipeLike,
    rankings: Sequence[str] = RANKINGS,
    train: Sequence[int] = (30,),
    splits: int = 5,
    seed: int = 0,
    cost: float = 10,
    sgd: bool = False,
    fit_on: str | os.PathLike[str] | None = None,
    cache: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> list[Score]:
    """Score recipes on a data set from `read_dataset`. The options are those of `goldsearch evaluate`."""
    if not set(rankings) <= set(RANKINGS):
        raise ValueError(f"rankings must be among {', '.join(RANKINGS)}")
    if not (train and min(*train, splits) >= 1 and 0 < cost < float("inf")):
        raise ValueError("train, splits and cost must be more than 0")
    loaded = [load_recipe(recipe) for recipe in recipes or ("photo",)]
    all_splits = _splits(dataset, train, range(seed, seed + splits))
    if fit_on is None:
        numbers = np.sort(all_splits[max(all_splits)][0][0]) if all_splits else range(len(dataset.items))
        fit_paths = list(dict.fromkeys(path for number in numbers for path in dataset.items[number].paths))
    elif any(recipe.least_sample for recipe in loaded):
        fit_paths, loaded = pictures_in(fit_on), [recipe.with_model(b"") for recipe in loaded]
    else:
        raise RecipeError("none of the recipes is fitted to anything, so there is no use for --fit-on")
    with tempfile.TemporaryDirectory(prefix="goldsearch-") if cache is None else nullcontext(cache) as name:
        folder = Path(name).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        describing = Describing(dataset.items, fit_paths, folder, workers, progress)
        return [
            score
            for recipe, vectors in zip(loaded, describing.vectors(loaded), strict=True)
            for ranking in rankings
            for score in (
                _retrieved(dataset, recipe, vectors, ranking)
                if isinstance(dataset, Retrieval)
                else _classified(dataset, recipe, vectors, all_splits, Svm(cost, sgd, ranking == "goldsearch"))
            )
        ]


def _splits(dataset: Dataset, train: Sequence[int], seeds: range) -> _Splits:
    """By the number of training pictures. They are drawn first, so that a data set too small fails at once."""
    if isinstance(dataset, Retrieval):
        return {}
    if isinstance(dataset, Classes):
        return {count: [classification.class_split(dataset, count, seed) for seed in seeds] for count in train}
    halves = [classification.label_split(dataset, seed) for seed in (seeds if dataset.training is None else [0])]
    for split in halves:
        classification.measurable(dataset, split)
    return {len(halves[0][0]): halves}


def _retrieved(dataset: Retrieval, recipe: Recipe, vectors: Floats, ranking: str) -> Iterator[Score]:
    own_metric = "l2" if keeps_length(recipe) else "cosine"
    metric = own_metric if ranking == "paper" else ranking
    for measure, value in retrieval_scores(dataset, vectors, metric, recipe.damping).items():
        yield Score(recipe.name, recipe.size, measure, value, [value], ranking)


def _classified(
    dataset: Classes | Labels, recipe: Recipe, vectors: Floats, all_splits: _Splits, svm: Svm
) -> Iterator[Score]:
    ranking = "goldsearch" if svm.damped else "paper"
    if svm.damped and keeps_length(recipe):
        vectors = l2_normalised(vectors)  # as an index holds them
    for train, splits in all_splits.items():
        if isinstance(dataset, Classes):
            measure = "mean class rate"
            runs = [dict(classification.class_rates(dataset, vectors, split, svm)) for split in splits]
        else:
            measure = "mAP"
            runs = [dict(classification.label_precisions(dataset, vectors, split, svm)) for split in splits]
        for epochs in runs[0]:
            values = [run[epochs] for run in runs]
            yield Score(recipe.name, recipe.size, measure, float(np.mean(values)), values, ranking, train, epochs)
