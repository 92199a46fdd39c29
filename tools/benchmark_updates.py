"""Time `index --watch` and `index --scheduler`. Linux only. Exits 1 if a target is missed.

python tools/benchmark_updates.py [CHECK...] [--photos FOLDER] [--scratch FOLDER] [--recipe NAME] [--rounds N]
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import psutil
from benchmark import VGA, Bench
from local_cluster import LocalCluster
from samples import photos_in
from timing import goldsearch, goldsearch_command, medians, parse_with_checks, report, start

from goldsearch import Collection

CAMERA = (4000, 3000)
FOLDERS, FILES_IN_EACH = 2000, 25


def cpu_seconds(pid: int) -> float:
    parent = psutil.Process(pid)
    return sum(sum(process.cpu_times()[:2]) for process in (parent, *parent.children()))


def many_folders(bench: Bench) -> Path:
    """Links to a few pictures: every one is a file to keep track of, and few have to be described."""
    top, originals = bench.scratch / "folders", sorted(bench.views("originals", 100, (320, 240)).glob("*/*"))
    if not top.exists():
        for number in range(FOLDERS * FILES_IN_EACH):
            folder = top / str(number // FILES_IN_EACH // 50) / str(number // FILES_IN_EACH)
            folder.mkdir(parents=True, exist_ok=True)
            os.link(originals[number % len(originals)], folder / f"{number}.jpg")
    return top


def watch(bench: Bench, options: argparse.Namespace) -> bool:
    top, index = many_folders(bench), bench.scratch / f"{options.recipe}.index"
    photos = sorted(bench.views("new", 8, CAMERA).glob("*/*"))
    process = start(*goldsearch_command(index, "index", top, "--watch", "--recipe", options.recipe))
    copies, delays = [], []
    try:
        process.stdout.readline()
        collection = Collection(index)
        collection.search(photos[0])
        for number, photo in enumerate(photos):
            time.sleep(0.3)
            # Half go into new folders. Bytes after its end make each unknown, also to an index from an earlier run.
            copies.append(copy := top / "0" / (f"new{number}" if number % 2 else "0") / f"new{photo.name}")
            data = photo.read_bytes() + time.time_ns().to_bytes(8)
            started = time.perf_counter()
            copy.parent.mkdir(exist_ok=True)
            copy.write_bytes(data)
            process.stdout.readline()
            if collection.search(data, top=1)[0].path != copy:
                raise SystemExit(f"{copy} was not found")
            delays.append(time.perf_counter() - started)
        time.sleep(3)
        before = cpu_seconds(process.pid)
        time.sleep(10)
        idle = (cpu_seconds(process.pid) - before) / 10
    finally:
        process.terminate()
        process.wait()
        for copy in copies:
            shutil.rmtree(copy.parent) if copy.parent.name.startswith("new") else copy.unlink()
    size = f"{FOLDERS * FILES_IN_EACH:,} files in {FOLDERS:,} folders"
    report("Idle, per cent of a core", 100 * idle, size)
    detail = f"slowest of {len(delays)} 12 MP photos; median {statistics.median(delays):.2f}; {size}"
    return report("Seconds until a search finds a new photo", max(delays), detail, most=2)


def vga(bench: Bench, options: argparse.Namespace) -> bool:
    return beside_local(bench, "640x480", bench.copies("small", bench.views("vga200", 200, VGA), 4000), options.rounds)


def camera(bench: Bench, options: argparse.Namespace) -> bool:
    return beside_local(bench, "12 MP", bench.copies("large", bench.views("new", 8, CAMERA), 400), options.rounds)


def beside_local(bench: Bench, name: str, folder: Path, rounds: int) -> bool:
    first = bench.views("first2", 2)

    def seconds(*words: object) -> float:
        """A whole `index` process, less one that has a single small picture for each worker."""
        start_up = goldsearch(bench.fresh(), "index", first, *words).seconds
        return goldsearch(bench.fresh(), "index", folder, *words).seconds - start_up

    def on_cluster() -> float:
        # A cluster uses some CPU even while idle, which must not count against the local workers.
        with LocalCluster(bench.fresh("cluster")) as dask:
            dask.add_workers(2)
            goldsearch(bench.fresh(), "index", first, "--scheduler", dask.address)
            return seconds("--scheduler", dask.address)

    remote, local = medians(rounds, on_cluster, lambda: seconds("--workers", 2))
    detail = f"{remote:.2f} s against {local:.2f}; {len(list(folder.glob('*/*'))):,} files"
    return report(f"{name}, two Dask workers' speed over two local ones'", local / remote, detail, least=0.85)


def main() -> None:
    checks = {"watch": watch, "cluster-vga": vga, "cluster-camera": camera}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--photos", type=Path, help="JPEGs to make views of, in place of scikit-image's")
    parser.add_argument("--scratch", type=Path, help="keep the pictures here, for the next run")
    parser.add_argument("--recipe", default="photo", help="the built-in recipe to watch with")
    parser.add_argument("--rounds", type=int, default=3, help="how often to time the cluster")
    options = parse_with_checks(parser, checks)
    with tempfile.TemporaryDirectory() as temporary:
        bench = Bench((options.scratch or Path(temporary)).resolve(), photos_in(options.photos), None, None)
        met = [checks[name](bench, options) for name in options.checks]
    raise SystemExit(int(not all(met)))


if __name__ == "__main__":
    main()
