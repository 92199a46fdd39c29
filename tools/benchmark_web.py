"""Time `goldsearch serve` on 100,000 files. Linux only. Exits 1 if a target is missed.

    python tools/benchmark_web.py CLASSES SCRATCH [--only search|grid|load]

CLASSES has a subfolder of more than 30 JPEGs for each class. SCRATCH keeps a 1.3 GB index for the next run.
"""

import argparse
import http.client
import json
import multiprocessing
import os
import random
import shutil
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from benchmark_concepts import Bench
from browser import chromium, serving
from samples import photos_in
from timing import goldsearch_command, medians, report, start

from goldsearch import Collection
from goldsearch.cli.app import _tune_process
from goldsearch.media.fingerprint import current_stamp
from goldsearch.store.store import Store

CLIENTS, LOAD_SECONDS = 16, 60
FRAME_MS = 1000 / 60

# Scrolls by so many pixels a frame, and gives the milliseconds from each frame to the next.
SCROLL = """async ([pixels, frames]) => {
  const times = [];
  for (let frame = 0; frame <= frames; frame++) {
    times.push(await new Promise(requestAnimationFrame));
    scrollBy(0, pixels);
  }
  return times.slice(1).map((time, number) => time - times[number]);
}"""
IS_FILLED = "() => !document.querySelector('.ghost') && [...document.images].every((image) => image.naturalWidth)"


class WebBench(Bench):
    @cached_property
    def online(self) -> Path:
        """The synthetic index, with a real picture behind each file, so that each thumbnail takes real work."""
        folder, store = self.scratch / "online", Store(self.many)
        if not folder.exists():
            photos = [shutil.copy(photo, self.scratch / f"{n}.jpg") for n, photo in enumerate(self.photos[:200])]
            with store.reading() as snapshot:
                root, files = snapshot.roots[1], list(snapshot.files(1))
            for file in files:
                (folder / file.path).parent.mkdir(parents=True, exist_ok=True)
                os.link(random.choice(photos), folder / file.path)
            with store.writing() as batch:
                batch.put_root(replace(root, location=str(folder)))
                for file in files:
                    batch.put_file(file._replace(stamp=current_stamp(str(folder / file.path))))
        return self.many

    @cached_property
    def photos(self) -> list[Path]:
        photos = photos_in(self.classes)
        return random.Random(0).sample(photos, len(photos))

    def unseen_pictures(self, count: int) -> Path:
        """Bytes after a JPEG's end make it a new content."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        for number, photo in enumerate(random.choices(self.photos, k=count)):
            (folder / f"{number}.jpg").write_bytes(photo.read_bytes() + os.urandom(8))
        return folder


class Client(http.client.HTTPConnection):
    def fetch(self, path: str, body: bytes | None = None) -> bytes:
        self.request("GET" if body is None else "POST", f"/api/{path}", body)
        response = self.getresponse()
        reply = response.read()
        if response.status != 200:
            raise http.client.HTTPException(f"{response.status}: {reply[:200]}")
        return reply


_collection = cache(Collection)


def direct_seconds(index: Path, path: str, top: int) -> float:
    started = time.perf_counter()
    _collection(index).search(path, top=top)
    return time.perf_counter() - started


def served_seconds(client: Client, id: str, top: int) -> float:
    started = time.perf_counter()
    json.loads(client.fetch(f"search?like={id}&top={top}"))
    return time.perf_counter() - started


def search(bench: WebBench) -> bool:
    # Python gets a fresh process with the program's thread settings, without which it would be the slower one.
    _tune_process()
    python, index, met = ProcessPoolExecutor(1, multiprocessing.get_context("spawn")), bench.online, True
    with python, serving(index) as served, closing(Client("127.0.0.1", served.port)) as client:
        python.submit(direct_seconds, index, str(bench.photos[0]), 1).result()
        files = json.loads(client.fetch("pictures?offset=5000&limit=1000"))["files"]
        for top in (10, 60):
            through_api, direct = medians(
                60,
                lambda k=top: 1e3 * served_seconds(client, random.choice(files)["id"], k),
                lambda k=top: 1e3 * python.submit(direct_seconds, index, random.choice(files)["path"], k).result(),
            )
            name = f"Top {top} through the API, time over twice Python's plus 5 ms"
            met &= report(name, through_api / (2 * direct + 5), f"{through_api:.1f} ms against {direct:.1f}", most=1)
    return met


def grid(bench: WebBench) -> bool:
    shutil.rmtree(bench.online / "cache", ignore_errors=True)
    with serving(bench.online) as served, chromium() as browser:
        page, met = browser.new_page(viewport={"width": 1280, "height": 800}), True

        def filling_seconds() -> float:
            started = time.perf_counter()
            page.wait_for_selector(".tile")
            page.wait_for_function(IS_FILLED)
            return time.perf_counter() - started

        page.goto(served.url)
        report("Seconds to the first screen of thumbnails", filling_seconds(), "new server, empty cache")
        for name, pixels in (("Scrolling", 20), ("Dragging the scroll bar", 10_000)):
            gaps = page.evaluate(SCROLL, [pixels, 300])
            late = 100 * statistics.mean(gap > 1.5 * FRAME_MS for gap in gaps)
            detail = f"{1000 / statistics.mean(gaps):.0f} frames a second, longest {max(gaps):.0f} ms"
            met &= report(
                f"{name}, % of frames late", late, f"{detail}; filled {filling_seconds():.2f} s later", most=5
            )
    return met


def load(bench: WebBench) -> bool:
    before, folder = len(Collection(bench.online)), bench.unseen_pictures(40_000)
    with serving(bench.online) as served:
        scan, deadline = start(*goldsearch_command(bench.online, "index", folder)), time.monotonic() + LOAD_SECONDS

        def visit(_: int) -> Counter:
            outcomes, client = Counter(), Client("127.0.0.1", served.port, timeout=LOAD_SECONDS)
            while time.monotonic() < deadline:
                try:
                    files = json.loads(client.fetch(f"pictures?offset={random.choice([0, random.randrange(before)])}"))
                    hits = json.loads(client.fetch(f"search?like={random.choice(files['files'])['id']}&top=60"))
                    client.fetch(f"pictures/{random.choice(hits)['id']}/thumbnail")
                    upload = json.loads(client.fetch("uploads", random.choice(bench.photos).read_bytes()))
                    client.fetch(f"search?like={upload['id']}")
                    client.fetch("pulse")
                    outcomes[None] += 6
                except (OSError, http.client.HTTPException) as error:
                    outcomes[repr(error)] += 1
                    client.close()
            client.close()
            return outcomes

        with ThreadPoolExecutor(CLIENTS) as clients:
            outcomes = sum(clients.map(visit, range(CLIENTS)), Counter())
        was_running = scan.poll() is None
        scan.terminate()
        scan.wait()
    added = len(Collection(bench.online)) - before
    Collection(bench.online).remove(folder)
    shutil.rmtree(folder)
    if not was_running:
        raise SystemExit(f"`index` ended before the load did, with status {scan.returncode}")
    detail = f"{outcomes.pop(None, 0):,} requests answered, {added:,} files added"
    name = f"Errors for {CLIENTS} clients in {LOAD_SECONDS} s beside `index`"
    return report(name, outcomes.total(), "; ".join([detail, *outcomes]), most=0)


def main() -> int:
    checks = {"search": search, "grid": grid, "load": load}
    parser = argparse.ArgumentParser(usage=__doc__)
    for folder in ("classes", "scratch"):
        parser.add_argument(folder, type=lambda name: Path(name).resolve())
    parser.add_argument("--only", choices=checks, action="append")
    options = parser.parse_args()
    options.scratch.mkdir(exist_ok=True)
    bench = WebBench(options.scratch, options.classes)
    return int(False in [checks[name](bench) for name in options.only or checks])


if __name__ == "__main__":
    raise SystemExit(main())
