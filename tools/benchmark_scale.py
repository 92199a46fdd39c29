"""Measure synthetic collections of 10,000, 100,000 and 1,000,000 entries. Linux only. Exits 1 if a target is missed.

    python tools/benchmark_scale.py PHOTOS --scratch FOLDER [CHECK...]

PHOTOS holds some thousands of JPEGs. FOLDER needs 17 GB, and keeps the collections for the next run.
"""

import argparse
import json
import os
import shutil
import statistics
import time
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import faiss
import numpy as np
import synthetic
from samples import photos_in, write_views
from timing import CORES, goldsearch, goldsearch_command, medians, parse_with_checks, peak_private_megabytes, report

from goldsearch import Collection
from goldsearch.probes import probes_of
from goldsearch.search import derived
from goldsearch.store.store import Store

SIZES = (10_000, 100_000, 1_000_000)
REAL_VECTORS = 60_000
HELD_OUT = 100
QUERIES = 100
TURN_PENALTY = 0.1


@dataclass
class Bench:
    photos: list[Path]
    scratch: Path

    @cached_property
    def real(self) -> np.ndarray:
        if not (path := self.scratch / "real.npy").exists():
            np.save(path, synthetic.crop_vectors(self.photos[HELD_OUT:], REAL_VECTORS))
        return np.load(path, mmap_mode="r")

    def index(self, size: int) -> Path:
        if not (directory := self.scratch / f"{size}.index").exists():
            synthetic.write_index(directory, self.real, size)
            goldsearch(directory, "rebuild")
        return directory

    @cached_property
    def queries(self) -> list[Path]:
        """New shots: first of photos that the collection has other shots of, then as many of photos that it lacks."""
        half, folder = QUERIES // 2, self.scratch / "queries"
        folder.mkdir(exist_ok=True)
        photos = self.photos[-half:] + self.photos[HELD_OUT - half : HELD_OUT]
        for number, crop in enumerate(synthetic.crops(photos, QUERIES, seed=2)):
            crop.save(folder / f"{number}.jpg")
        return [folder / f"{number}.jpg" for number in range(QUERIES)]


def exhaustive(store: Store, queries: list[Path]) -> tuple[list[set[Path]], np.ndarray, faiss.IndexFlatIP]:
    """Each query's true top 10, its (orientations, components) PCA vectors, and a flat index of the collection's."""
    pca = derived.load(store).pca
    forms = pca.whitened(np.stack([probe.orientations for probe in probes_of(store, queries, None, verify=False)]))
    similarities, flat = pca.similarities(forms.reshape(-1, forms.shape[-1])), faiss.IndexFlatIP(len(pca.codes))
    with store.reading() as snapshot:
        rows = snapshot.live_rows()
    scores = []
    for _, vectors in store.vector_blocks(rows):
        flat.add(pca.project(vectors))
        cosines = similarities(vectors).reshape(len(vectors), len(queries), -1)
        cosines[..., 1:] -= TURN_PENALTY * (1 - cosines[..., 1:])
        scores.append(cosines.max(axis=2))
    best = [rows[np.argpartition(-column, 10)[:10]].tolist() for column in np.concatenate(scores).T]
    with store.reading() as snapshot:
        files = [[next(snapshot.files_of(snapshot.digest_of(row))) for row in rows] for rows in best]
        truths = [{Path(snapshot.location(file)) for file in top} for top in files]
    return truths, np.stack(list(map(pca.compress, forms))), flat


def seconds(call, *arguments) -> float:
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


def flat_seconds(flat: faiss.IndexFlatIP, forms: np.ndarray, threads: int) -> float:
    time.sleep(1)  # until NumPy's threads have stopped spinning
    faiss.omp_set_num_threads(threads)
    return statistics.median(seconds(flat.search, form, 10) for form in forms[:9])


def search(bench: Bench) -> bool:
    met = []
    for size in SIZES:
        collection, is_target = Collection(bench.index(size)), size == SIZES[-1]
        truths, forms, flat = exhaustive(Store(collection.directory), bench.queries)
        found = [{hit.path for hit in hits} for hits in collection.search_each(bench.queries)]
        known, unknown = np.reshape([10 * len(a & b) for a, b in zip(found, truths, strict=True)], (2, -1)).mean(axis=1)
        detail = f"{known:.1f} for known scenes, {unknown:.1f} for unknown ones"
        met.append(report(f"{size:,}: percent of the true top 10", (known + unknown) / 2, detail, least=95))
        # These queries are indexed, so that neither side has a picture to describe.
        examples = [min(paths) for paths in found[::4]]
        for example in examples:
            collection.search(example)
        ours = statistics.median(seconds(collection.search, example) for example in examples)
        for name, count in (("one orientation", 1), ("all eight", 8)):
            times = [flat_seconds(flat, forms[:, :count], threads) for threads in (1, len(CORES))]
            theirs = min(times)
            detail = f"{1e3 * ours:.1f} ms against {1e3 * times[0]:.1f} on one thread and {1e3 * times[1]:.1f} on all"
            name = f"{size:,}: a warm search, speed over IndexFlatIP's for {name}"
            met.append(report(name, theirs / ours, detail, least=10 if is_target else None))
    return all(met)


def compared(name: str, times: list[float], most: float | None = None) -> bool:
    detail = "; ".join(f"{1e3 * time:.0f} ms at {size:,}" for size, time in zip(SIZES, times, strict=True))
    return report(f"{name}, time at {SIZES[-1]:,} over that at {SIZES[0]:,}", times[-1] / times[0], detail, most=most)


def process(bench: Bench) -> bool:
    indexes, query = list(map(bench.index, SIZES)), bench.queries[0]

    def timers(*words: object, cold: bool = False):
        def timer(index: Path) -> float:
            for path in (index / "data.mdb", *index.glob("derived/*")) if cold else ():
                with path.open("rb") as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            return goldsearch(
                index, "search", query, *(str(word).format(index.with_suffix("")) for word in words)
            ).seconds

        return [partial(timer, index) for index in indexes]

    compared("A search process with none of the index in memory", medians(3, *timers(cold=True)))
    met = compared("A search process", medians(7, *timers()), most=2)
    compared("A search process --under a tenth", medians(3, *timers("--under", "{}.photos/3")))
    peak = peak_private_megabytes(*goldsearch_command(indexes[-1], "search", query))
    return report("A search process, MB of private memory", peak, f"{SIZES[-1]:,} entries", most=500) and met


def add(bench: Bench) -> bool:
    """Every third addition also writes a segment, so this takes the mean of six."""
    folder, times = bench.scratch / "new", np.zeros(len(SIZES))
    for turn in range(6):
        write_views(bench.photos[:HELD_OUT], folder / str(turn), 100, (640, 480), seed=time.time_ns())
        times += [goldsearch(bench.index(size), "index", folder / str(turn)).seconds / 6 for size in SIZES]
    for size in SIZES:
        goldsearch(bench.index(size), "remove", *folder.iterdir())
    shutil.rmtree(folder)
    return compared("Adding 100 pictures", times.tolist(), most=2)


def refit(bench: Bench) -> bool:
    met = []
    for size in SIZES:
        index, started = bench.index(size), time.perf_counter()
        peak = peak_private_megabytes(*goldsearch_command(index, "rebuild"))
        taken, disk = time.perf_counter() - started, json.loads(goldsearch(index, "info").output)["disk_bytes"]
        detail = f"{taken:.1f} s; the index takes {disk / 1e6:,.0f} MB"
        met.append(report(f"{size:,}: a refit, MB of private memory", peak, detail, most=4000))
    return all(met)


CHECKS = {check.__name__: check for check in (refit, search, process, add)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--scratch", type=Path, required=True)
    options = parse_with_checks(parser, CHECKS)
    photos = photos_in(options.photos)
    options.scratch.mkdir(parents=True, exist_ok=True)
    bench = Bench([photos[n] for n in np.random.default_rng(0).permutation(len(photos))], options.scratch.absolute())
    met = [CHECKS[name](bench) for name in options.checks]
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
