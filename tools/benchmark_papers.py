"""Time the papers' recipes beside VLFeat, on one core, from pixels to vector.

    python tools/benchmark_papers.py DATA [--no-curves] [--plots FOLDER]

DATA holds the folders caltech101 and holidays. It needs libvlfeat1.
"""

import argparse
import os
import sys
import time
from functools import partial
from pathlib import Path

from goldsearch.indexing.workers import _ENVIRONMENT as WORKER_ENVIRONMENT

# Both sides get a worker's settings, which hold the libraries to one thread.
if not WORKER_ENVIRONMENT.items() <= os.environ.items():
    os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | WORKER_ENVIRONMENT)

import numpy as np
import vlfeat
from timing import CORES, medians, report

from goldsearch import load_recipe
from goldsearch.descriptors.resize import resized, shrunk
from goldsearch.evaluation.plots import plot_curves
from goldsearch.indexing.fitting import pictures_in
from goldsearch.media.decode import decode

ENCODERS = ("vlad", "fisher", "ehg")


def pictures(folder: Path, count: int, area: int) -> list[np.ndarray]:
    paths = np.random.default_rng(0).permutation(pictures_in(folder))[:count].tolist()
    return [shrunk(decode(path, lambda *size: size).pixels, area, least_side=40) for path in paths]


def milliseconds(function, inputs) -> float:
    started = time.perf_counter()
    for one in inputs:
        function(one)
    return (time.perf_counter() - started) / len(inputs) * 1000


def beside(recipe, reference, images, *, speedup: float) -> bool:
    ours, theirs = medians(3, *(partial(milliseconds, side, images) for side in (recipe.encode, reference)))
    cosines = [recipe.encode(image) @ reference(image) for image in images]
    detail = f"least {min(cosines):.4f}, median {np.median(cosines):.4f}, of {len(images)} pictures"
    is_close = report(f"{recipe.name}: cosine with VLFeat", min(cosines), detail, least=0.99)
    detail = f"{ours:.1f} ms against {theirs:.1f} ms"
    return report(f"{recipe.name}: times faster", theirs / ours, detail, least=speedup) and is_close


def with_vlfeat(recipe, pixels):
    values, model = vlfeat.phow(pixels, (5,), 5, contrast=0)[0], recipe.encoder.background
    if recipe.name == "vlad":
        return vlfeat.vlad(values, model.means)
    return vlfeat.fisher(values, model.weights, model.means, model.variances)


def against_vlfeat(data: Path, photos: list[np.ndarray], sample: np.ndarray) -> bool:
    paper = load_recipe("paper")
    caltech = pictures(data / "caltech101", 100, paper.source.pixels)
    met = [beside(paper, lambda pixels: vlfeat.gold(*vlfeat.phow(pixels)), caltech, speedup=4)]
    for name in ("vlad", "fisher"):
        recipe = load_recipe(name).fitted_to(sample)
        met.append(beside(recipe, partial(with_vlfeat, recipe), photos, speedup=2))
    return all(met)


def curves(photos: list[np.ndarray], sample: np.ndarray, plots: Path | None) -> None:
    """Figures 2 and 3 of Su et al.: the time to encode descriptors that are already at hand."""
    source = load_recipe("vlad").varied(descriptors={"pixels": 2560 * 1920}).source
    by_components, by_count = ({name: {} for name in ENCODERS} for _ in range(2))

    def timed(encoder, inputs):
        return medians(3, partial(milliseconds, lambda local: encoder.finish(encoder.accumulate(local)), inputs))[0]

    small, encoders = [source.extract(resized(photo, 320, 240)) for photo in photos], {}
    for name in ENCODERS:
        for components in (8, 16, 64, 128, 256):
            encoders[name, components] = load_recipe(name).varied(encoder={"components": components})
            encoders[name, components] = encoders[name, components].fitted_to(sample).encoder
            by_components[name][components] = timed(encoders[name, components], small)
    for scale in (1, 2, 4, 8):
        inputs = [source.extract(resized(photo, 320 * scale, 240 * scale)) for photo in photos[: 50 // scale]]
        for name in ENCODERS:
            by_count[name][len(inputs[0].values)] = timed(encoders[name, 64], inputs)
    for across, table in (("components", by_components), ("descriptors", by_count)):
        for name, curve in table.items():
            print(f"{name}, ms by {across}:", ", ".join(f"{x}: {y:.2f}" for x, y in curve.items()))
        if plots:
            plot_curves(table, across, "ms to encode one picture", plots / f"time-by-{across}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--plots", type=Path)
    parser.add_argument("--no-curves", action="store_true")
    arguments = parser.parse_args()
    if not vlfeat.library():
        raise SystemExit("install libvlfeat1 first")
    os.sched_setaffinity(0, CORES[:1])
    source = load_recipe("vlad").source
    photos = pictures(arguments.data / "holidays", 50, source.pixels)
    sample = np.random.default_rng(0).permutation(np.concatenate([source.extract(photo).values for photo in photos]))
    met = against_vlfeat(arguments.data, photos, sample[:20_000])
    if not arguments.no_curves:
        curves(photos, sample[:20_000], arguments.plots)
    raise SystemExit(not met)


if __name__ == "__main__":
    main()
