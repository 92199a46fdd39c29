"""Time merge, backup and prune beside a plain copy of the data file. Linux only.

python tools/benchmark_moving.py [--entries N...] [--scratch FOLDER]

The vectors are random: all three copy them as bytes, and never look at the numbers.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from synthetic import write_store
from timing import python, report

from goldsearch import Collection, load_recipe
from goldsearch.indexing import roots
from goldsearch.store.store import Store

# A process of its own, for its peak of memory. The renewal of the PCA that ends `merge` is the same as a scan's.
MERGE = """
import pathlib, sys, time
from goldsearch.merging.merge import merge
from goldsearch.merging.sources import Source
from goldsearch.store.store import Store
source, target = map(pathlib.Path, sys.argv[1:])
def kilobytes(name):
    return int(open("/proc/self/status").read().split(name)[1].split()[0])
private, started = [], time.perf_counter()
merge(Store(target, create=True), [Source(source)], lambda *_: private.append(kilobytes("RssAnon:")))
print(time.perf_counter() - started, max(private), kilobytes("VmHWM:"))
"""


def filled(index: Path, count: int) -> Path:
    if not index.exists():
        vectors = np.random.default_rng(0).standard_normal((1000, load_recipe("photo").size), np.float32)
        files = ((f"{n % 2}/{n // 200}/{n}.jpg", vectors[n % len(vectors)]) for n in range(count))
        write_store(index, index.with_name("offline"), files)
    return index


def seconds(job: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - started


def durable_copy(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)
    with target.open("rb") as file:
        os.fsync(file.fileno())


def measure(source: Path, count: int) -> None:
    with tempfile.TemporaryDirectory(dir=source.parent) as temporary:
        copy, merged, backup = (Path(temporary, name) for name in ("copy", "merged", "backup"))
        floor, size = seconds(durable_copy, source / "data.mdb", copy), copy.stat().st_size
        copy.unlink()

        def beside_copy(name: str, took: float, detail: str = "") -> None:
            detail = f"{took:.2f} s against {floor:.2f} for {size / 1e6:,.0f} MB{detail}"
            report(f"{name}, {count:,} entries, time over a copy's", took / floor, detail)

        beside_copy("Backup", seconds(Collection(source).backup, backup))
        shutil.rmtree(backup)
        for name in ("Merge", "Merge again"):
            took, private, resident = map(float, python(MERGE, source, merged).output.split())
            beside_copy(name, took, f"; {private / 1000:.0f} MB private, {resident / 1000:.0f} with mapped pages")
        with Store(merged).writing() as batch:
            roots.remove(batch, [source.with_name("offline") / "1"])
        before = (merged / "data.mdb").stat().st_size
        took = seconds(Collection(merged).prune)
        beside_copy("Prune of half", took, f"; freed {(before - (merged / 'data.mdb').stat().st_size) / 1e6:,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--entries", type=int, nargs="+", default=[10_000, 100_000], metavar="N")
    parser.add_argument("--scratch", type=Path, help="keep the generated indexes here for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (options.scratch or Path(temporary)).absolute()
        for count in options.entries:
            measure(filled(scratch / f"{count}.index", count), count)


if __name__ == "__main__":
    main()
