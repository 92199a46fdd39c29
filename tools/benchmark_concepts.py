"""Time and score concept training and finding. Linux only. Exits 1 if a target is missed.

    python tools/benchmark_concepts.py CLASSES [CHECK...] [--scratch FOLDER]

CLASSES has a subfolder of more than 30 pictures for each class.
"""

import argparse
import csv
import os
import tempfile
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from sklearn.svm import LinearSVC
from synthetic import write_store
from timing import goldsearch, goldsearch_command, medians, parse_with_checks, report, start

from goldsearch import Collection
from goldsearch.concepts import dual
from goldsearch.encoders.normalise import l2_normalised

MANY, MANY_CLASSES = 100_000, 10


@dataclass
class Bench:
    scratch: Path
    classes: Path

    @cached_property
    def collection(self) -> Collection:
        collection = Collection(self.scratch / "classes.index")
        collection.index(self.classes)
        return collection

    @cached_property
    def data(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Paths, vectors, class names, and which are among a class's 30 for training."""
        paths, vectors = self.collection.vectors()
        names, training = np.array([path.parent.name for path in paths]), np.zeros(len(paths), bool)
        random = np.random.default_rng(1)
        for name in np.unique(names):
            training[random.permutation(np.flatnonzero(names == name))[:30]] = True
        return np.array(paths), vectors, names, training

    def table(self, name: str, rows: object) -> Path:
        with (self.scratch / name).open("w", newline="") as file:
            csv.writer(file).writerows([("path", "label"), *rows])
        return self.scratch / name

    def class_rate(self, predicted: np.ndarray) -> float:
        _, _, names, training = self.data
        return 100 * np.mean([np.mean(predicted[names[~training] == name] == name) for name in np.unique(names)])

    def trained(self) -> tuple[float, float]:
        """The seconds that training takes, from a table to saved models, and the mean class rate."""
        paths, _, names, training = self.data
        concepts, table = (
            self.collection.concepts,
            self.table("train.csv", zip(paths[training], names[training], strict=True)),
        )
        started = time.perf_counter()
        concepts.train_table(table)
        seconds = time.perf_counter() - started
        return seconds, self.class_rate(
            np.array([max(t.scores, key=t.scores.get) for t in concepts.tag(*paths[~training])])
        )

    @cached_property
    def many(self) -> Path:
        """An index of synthetic vectors, each a picture of some class mixed with two of any, with a table of labels."""
        index = self.scratch / "many.index"
        if not index.exists():
            _, vectors, names, _ = self.data
            members = np.flatnonzero(np.isin(names, np.unique(names)[:MANY_CLASSES]))
            random, root = np.random.default_rng(0), self.scratch / "offline"
            paths, main = [f"{n // 100}/{n}.jpg" for n in range(MANY)], random.choice(members, MANY)
            others = random.integers(len(vectors), size=(MANY, 2))
            mixed = (l2_normalised(vectors[main[n]] + 0.7 * vectors[others[n]].sum(axis=0)) for n in range(MANY))
            write_store(index, root, zip(paths, mixed, strict=True))
            self.table("many.csv", zip((root / path for path in paths), names[main], strict=True))
            Collection(index).rebuild()
        return index


def batch(bench: Bench) -> bool:
    _, vectors, names, training = bench.data
    seconds, rate = bench.trained()
    started = time.perf_counter()
    peer = LinearSVC().fit(vectors[training], names[training])
    peer_seconds, peer_rate = time.perf_counter() - started, bench.class_rate(peer.predict(vectors[~training]))
    fast = report(
        "Training, speed over one LinearSVC fit",
        peer_seconds / seconds,
        f"{seconds:.1f} s against {peer_seconds:.1f}",
        least=5,
    )
    return (
        report("Class rate, less LinearSVC's", rate - peer_rate, f"{rate:.1f} against {peer_rate:.1f}", least=0)
        and fast
    )


def streaming(bench: Bench) -> bool:
    (_, exact), limit = bench.trained(), dual.MOST_EXAMPLES
    dual.MOST_EXAMPLES = 0
    _, rate = bench.trained()
    dual.MOST_EXAMPLES = limit
    return report("Class rate, batch less SGD", exact - rate, f"{exact:.1f} against {rate:.1f}", most=1)


def memory(bench: Bench) -> bool:
    process = start(*goldsearch_command(bench.many, "concept", "train", "--labels", bench.scratch / "many.csv"))
    peak, started = 0, time.perf_counter()
    while process.poll() is None:
        peak = max(peak, int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]))
        time.sleep(0.01)
    if process.returncode:
        raise SystemExit("training failed")
    detail = f"{MANY_CLASSES} concepts in {time.perf_counter() - started:.0f} s"
    return report(f"Peak MB training on {MANY:,} vectors", peak * os.sysconf("SC_PAGE_SIZE") / 1e6, detail, most=1000)


def find(bench: Bench) -> bool:
    query, examples = next(bench.classes.glob("*/*")), [bench.scratch / "offline" / "0" / f"{n}.jpg" for n in range(10)]
    Collection(bench.many).concepts.train("timed", yes=examples)
    finding, searching, filtering = medians(
        7,
        lambda: goldsearch(bench.many, "concept", "find", "timed").seconds,
        lambda: goldsearch(bench.many, "search", query).seconds,
        lambda: goldsearch(bench.many, "search", query, "--concept", "timed").seconds,
    )
    report("`search --concept`, time over a search's", filtering / searching, f"{1e3 * filtering:.0f} ms")
    detail = f"{1e3 * finding:.0f} ms against {1e3 * searching:.0f}; {MANY:,} pictures"
    return report("`concept find`, time over a search's", finding / searching, detail, most=3)


CHECKS = {check.__name__: check for check in (batch, streaming, memory, find)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("classes", type=Path)
    parser.add_argument("--scratch", type=Path, help="keep the indexes here for the next run")
    options = parse_with_checks(parser, CHECKS)
    with tempfile.TemporaryDirectory() as temporary:
        bench = Bench((options.scratch or Path(temporary)).resolve(), options.classes.resolve())
        met = [CHECKS[name](bench) for name in options.checks]
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
