"""Run the experiments of docs/papers.md, and print their scores.

    python tools/papers.py DATA EXPERIMENT... --cache FOLDER

DATA holds the folders caltech101, holidays, corel, ukbench and covers.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from goldsearch import load_recipe
from goldsearch.evaluation.datasets import Classes
from goldsearch.evaluation.layouts import read_dataset
from goldsearch.evaluation.plots import plot_scores
from goldsearch.evaluation.protocols import RANKINGS, evaluate

INDEXES = Path(__file__).parents[1] / "indexes"
PAPER = load_recipe("paper")


def from_file(name):
    return load_recipe(INDEXES / f"{name}.toml")


def caltech(data, every):
    whole = read_dataset("caltech101", data / "caltech101")
    kept = np.flatnonzero(whole.classes % every == 0)
    return Classes([whole.items[number] for number in kept], whole.names[::every], whole.classes[kept] // every)


def figure4(run, data, every):
    variants = [
        PAPER.varied(f"{'WP' if soft else 'P'}-GOLD{'' if power < 1 else ' without power'}", encoder=switches)
        for soft in (True, False)
        for power in (0.5, 1.0)
        for switches in [{"soft": soft, "power": power}]
    ]
    return run(caltech(data, every), *variants, train=(5, 10, 15, 20, 25, 30))


def table1(run, data, every):
    parts = [PAPER.varied(f"{part} only", encoder={"parts": part}) for part in ("mean", "covariance")]
    reduced = [PAPER.varied(f"D={size}", descriptors={"pca": size}) for size in (80, 64, 48, 32)]
    return run(caltech(data, every), PAPER, *parts, *reduced)


def table2(run, data, every):
    others = map(from_file, ("caltech-mixture", "caltech-vlat-one", "caltech-vlat", "caltech-hkm"))
    return run(caltech(data, every), PAPER, *others)


def table4(run, data, every):
    return run(caltech(data, every), PAPER, sgd=True)


def holidays(run, data, _):
    """The scaled-down columns of Table II of Su et al."""
    forms = [("VLAD", {"kind": "vlad", "power": 1.0})] + [
        (name + suffix, {"kind": kind, "parts": parts, "power": 1.0})
        for name, kind in (("Fk", "fisher"), ("EHG", "ehg"))
        for suffix, parts in (("", "both"), ("-m", "mean"), ("-c", "variance"))
    ]
    recipes = [
        from_file(f"holidays-{source}").varied(f"{source} {name} k={count}", encoder=encoder | {"components": count})
        for source in ("hessian-affine", "dense")
        for name, encoder in forms
        for count in (8, 16, 64)
    ]
    return run(read_dataset("holidays", data / "holidays"), *recipes)


def codebooks(run, data, _):
    """Search Holidays with background models fitted to it, and to other collections."""
    dataset, vlad = read_dataset("holidays", data / "holidays"), load_recipe("vlad")
    gold = vlad.varied("gold", encoder=PAPER.to_table()["encoder"] | {"levels": [[1, 1]], "level_weights": [1]})
    scores = run(dataset, gold, "photo", rankings=RANKINGS)
    for folder in ("holidays", "corel", "ukbench", "covers"):
        recipes = [
            load_recipe(name).varied(f"{name} fitted to {folder}") for name in ("bow-hellinger", "vlad", "fisher")
        ]
        scores += run(dataset, *recipes, fit_on=data / folder, rankings=RANKINGS)
    return scores


EXPERIMENTS = {run.__name__: run for run in (figure4, table1, table2, table4, holidays, codebooks)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("experiments", nargs="+", choices=EXPERIMENTS)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use only every Nth Caltech class")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--plots", type=Path, help="a folder for one plot of each experiment")
    arguments = parser.parse_args()
    run = partial(evaluate, rankings=["paper"], cache=arguments.cache, workers=arguments.workers)
    for name in arguments.experiments:
        scores = EXPERIMENTS[name](run, arguments.data, arguments.every)
        for score in scores:
            setting = (
                f"{score.epochs} epochs" if score.epochs else f"train {score.train}" if score.train else score.ranking
            )
            runs = " ".join(f"{run:.2f}" for run in score.runs)
            print(name, score.recipe, score.dimensions, setting, f"{score.value:.2f}", runs, sep="\t", flush=True)
        if arguments.plots:
            plot_scores(scores, arguments.plots / f"{name}.png")


if __name__ == "__main__":
    main()
