"""Time the main job beside its peers, as ratios measured in one run. Linux only. Exits 1 if a target is missed.

python tools/benchmark.py [CHECK...] [--photos FOLDER] [--vga FOLDER] [--camera FOLDER] [--scratch FOLDER]
"""

import argparse
import itertools
import os
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from samples import photos_in, write_views
from timing import CORES, goldsearch, goldsearch_command, medians, parse_with_checks, python, report, start

PHASH = """
import pathlib, sys, time, imagehash
from PIL import Image
files = sorted(pathlib.Path(sys.argv[1]).glob("*/*"))
imagehash.phash(Image.open(files[0]))
started = time.perf_counter()
for f in files:
    imagehash.phash(Image.open(f))
print(time.perf_counter() - started)
"""
WALK = """
import os, sys, time
def walk(folder):
    for entry in os.scandir(folder):
        walk(entry.path) if entry.is_dir() else entry.stat()
started = time.perf_counter()
walk(sys.argv[1])
print(time.perf_counter() - started)
"""
IMPORTS = "import typer, numpy, cv2, faiss, lmdb, PIL.Image"
VGA = (640, 480)


@dataclass
class Bench:
    scratch: Path
    photos: list[Path]
    vga: Path | None
    camera: Path | None

    def views(self, name: str, count: int, size: tuple[int, int] = VGA, closest: float = 0.8) -> Path:
        folder = self.scratch / name
        if not folder.exists():
            write_views(self.photos, folder, count, size, seed=count, closest=closest)
        return folder

    def copies(self, name: str, source: Path, count: int) -> Path:
        """Real files, made distinct by bytes after their end, so that each one is decoded."""
        folder = self.fresh(name)
        (folder / "0").mkdir(parents=True)
        for number, photo in zip(range(count), itertools.cycle(photos_in(source))):
            (folder / "0" / f"{number}.jpg").write_bytes(photo.read_bytes() + number.to_bytes(4))
        return folder

    def fresh(self, name: str = "fresh") -> Path:
        shutil.rmtree(self.scratch / name, ignore_errors=True)
        return self.scratch / name

    def indexing_seconds(self, folder: Path, cores: int) -> float:
        """A whole `index` process, less one that has a single small picture for each worker."""
        start_up = goldsearch(self.fresh(), "index", self.views(f"first{cores}", cores), cores=cores).seconds
        return goldsearch(self.fresh(), "index", folder, cores=cores).seconds - start_up

    def indexed(self, name: str, folder: Path) -> Path:
        goldsearch(self.fresh(name), "index", folder)
        return self.scratch / name

    @cached_property
    def small_index(self) -> Path:
        return self.indexed("small.index", self.views("vga1000", 1000))

    @cached_property
    def large_index(self) -> Path:
        return self.indexed("large.index", self.views("many", 10_000, (320, 240), 0.4))


def beside_phash(bench: Bench, folder: Path) -> tuple[float, str]:
    ours, theirs = medians(
        5, lambda: bench.indexing_seconds(folder, 1), lambda: float(python(PHASH, folder, cores=1).output)
    )
    count = len(list(folder.glob("*/*")))
    return ours / theirs, f"{1e3 * ours / count:.2f} ms a file against {1e3 * theirs / count:.2f}; {count:,} files"


def vga(bench: Bench) -> bool:
    sets = [("views", bench.views(f"vga{count}", count)) for count in (1000, 4000)]
    sets += [("photos", bench.copies("real", bench.vga, 2000))] if bench.vga else []
    met = [
        report(f"640x480 {kind} on one core, time over pHash's", *beside_phash(bench, folder), most=1)
        for kind, folder in sets
    ]
    return all(met)


def camera(bench: Bench) -> bool:
    folder = bench.copies("originals", bench.camera, 60) if bench.camera else bench.views("12mp", 60, (4000, 3000))
    ratio, detail = beside_phash(bench, folder)
    return report("Camera originals on one core, speed over pHash's", 1 / ratio, detail, least=3)


def cores(bench: Bench) -> bool:
    if len(CORES) < 2:
        raise SystemExit("this check needs two cores")
    folder = bench.views("vga4000", 4000)
    one, two = medians(5, lambda: bench.indexing_seconds(folder, 1), lambda: bench.indexing_seconds(folder, 2))
    return report("Two cores, speed over one", one / two, f"{two:.2f} s against {one:.2f}; 4,000 files", least=1.8)


def search(bench: Bench) -> bool:
    index, query = bench.large_index, next(bench.views("query", 1).glob("*/*"))
    ours, floor = medians(21, lambda: goldsearch(index, "search", query).seconds, lambda: python(IMPORTS).seconds)
    detail = f"{1e3 * ours:.0f} ms against {1e3 * floor:.0f}; 10,000 pictures"
    return report("A search process, time over the imports'", ours / floor, detail, most=1.5)


def rescan(bench: Bench) -> bool:
    """The files are small, and copies of 1,000 pictures: a rescan opens none of them."""
    tree, tiny = bench.scratch / "tree", bench.views("tiny", 1000, (64, 48))
    for number, source in enumerate([] if tree.exists() else sorted(tiny.glob("*/*")) * 100):
        folder = tree / str(number // 10_000) / str(number // 100)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / f"IMG_{number}.jpg")
    index, empty = bench.indexed("tree.index", tree), bench.indexed("one.index", bench.views("first1", 1))
    ours, floor = medians(
        7,
        lambda: goldsearch(index, "index").seconds - goldsearch(empty, "index").seconds,
        lambda: float(python(WALK, tree).output),
    )
    return report(
        "Rescan, time over a bare walk's", ours / floor, f"{ours:.2f} s against {floor:.2f}; 100,000 files", most=4
    )


def add(bench: Bench) -> bool:
    seeds = itertools.count(10**6)

    def adding(index: Path) -> float:
        seed = next(seeds)
        write_views(bench.photos, bench.fresh(f"new{seed}"), 10, VGA, seed=seed)
        return goldsearch(index, "index", bench.scratch / f"new{seed}").seconds

    large, small = medians(7, lambda: adding(bench.large_index), lambda: adding(bench.small_index))
    detail = f"{1e3 * large:.0f} ms against {1e3 * small:.0f}"
    return report("Adding 10 to 10,000 pictures, time over adding them to 1,000", large / small, detail, most=1.25)


def disk(bench: Bench) -> bool:
    folders = {count: bench.views(f"vga{count}", count) for count in (100, 1000, 4000)}
    folders[10_000] = bench.views("many", 10_000, (320, 240), 0.4)
    sizes = [
        (count, sum(path.stat().st_size for path in bench.indexed("fresh", folder).rglob("*")))
        for count, folder in folders.items()
    ]
    steps = [(n, m, (b - a) / (m - n) / 1000) for (n, a), (m, b) in itertools.pairwise(sizes)]
    detail = "; ".join(f"{each:.1f} from {n:,} to {m:,}" for n, m, each in steps)
    return report("KB on disk for each further picture", max(step[2] for step in steps), detail, most=15)


def peak_megabytes(bench: Bench, folder: Path) -> float:
    """The resident memory of the run and its workers together, sampled every 5 ms."""
    process, peak = start(*goldsearch_command(bench.fresh(), "index", folder, "--workers", 2)), 0
    while process.poll() is None:
        with suppress(OSError):
            children = (path.read_text().split() for path in Path(f"/proc/{process.pid}/task").glob("*/children"))
            family = [process.pid, *itertools.chain.from_iterable(children)]
            peak = max(peak, sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in family))
        time.sleep(0.005)
    return peak * os.sysconf("SC_PAGE_SIZE") / 1e6


def memory(bench: Bench) -> bool:
    fewer = peak_megabytes(bench, bench.views("many", 10_000, (320, 240), 0.4))
    more = peak_megabytes(bench, bench.views("more", 40_000, (160, 120), 0.4))
    return report(
        "Peak MB with two workers", max(fewer, more), f"{fewer:.0f} on 10,000; {more:.0f} on 40,000", most=1000
    )


CHECKS = {check.__name__: check for check in (vga, camera, cores, search, rescan, add, disk, memory)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--photos", type=Path, help="JPEGs to make views of; by default scikit-image's photos")
    parser.add_argument("--vga", type=Path, help="real 640x480 JPEGs, to time beside the views")
    parser.add_argument("--camera", type=Path, help="real camera originals; by default 12 MP views stand in")
    parser.add_argument("--scratch", type=Path, help="keep the generated files here for the next run")
    options = parse_with_checks(parser, CHECKS)
    with tempfile.TemporaryDirectory() as temporary:
        bench = Bench(options.scratch or Path(temporary), photos_in(options.photos), options.vga, options.camera)
        met = [CHECKS[name](bench) for name in options.checks]
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
