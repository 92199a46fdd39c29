"""Time every feature through each interface that has it, on a collection and on one ten times its size. Linux only.

    python tools/survey.py [FEATURE...] [--photos FOLDER] [--size N] [--scratch FOLDER]

Each line gives the two times, their ratio, and the peak resident memory of the largest process at the larger size.
`command` is a whole process. `python` and `http` are one call: the second, if the first leaves no trace.
"""

import argparse
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from browser import serving
from clips import pans, write
from PIL import Image
from samples import photos_in, view
from timing import goldsearch, goldsearch_command

from goldsearch.media.fingerprint import fingerprint

CLASSES = 10


@dataclass(frozen=True)
class Feature:
    """`{name}` stands for a path of `Site.names`; in a request, `{name_id}` for that file's id."""

    name: str
    command: str | None
    python: str | None
    http: str | None = None
    once: bool = False
    """Whether it changes the index or fills a cache, so that each interface gets a fresh copy and one try."""


_LABELS = '{{"name": "0", "yes": ["{known_id}"]}}'
FEATURES = (
    Feature("limit-walk", None, "[os.stat(f'{{d}}/{{n}}') for d, _, names in os.walk('{photos}') for n in names]"),
    Feature("limit-decode", None, "[Image.open(path).getpixel((0, 0)) for path in Path('{photos}').glob('*/*/*')]"),
    Feature("limit-copy", None, "shutil.copy(c.directory / 'data.mdb', '{out}')"),
    Feature("index-all", "rebuild --recipe {recipe}", "c.rebuild('{recipe}')", once=True),
    Feature("index-add", "index {new}", "c.index('{new}')", once=True),
    Feature("index-rescan", "index", "c.index()"),
    Feature("search", "search {query}", "c.search('{query}')", "GET search?like={known_id}"),
    Feature(
        "search-top", "search {known} -n 500", "c.search('{known}', top=500)", "GET search?like={known_id}&top=500"
    ),
    Feature("search-each", "search --each {new}/*", "list(c.search_each(Path('{new}').iterdir()))"),
    Feature("search-in", "search {query} --in {photos}", "c.index('{photos}'), c.search('{query}', under='{photos}')"),
    Feature("search-under", "search {query} --under {photos}/0", "c.search('{query}', under='{photos}/0')"),
    Feature(
        "search-concept",
        "search {known} --concept 1",
        "c.search('{known}', concept='1')",
        "GET search?like={known_id}&concept=1",
    ),
    Feature(
        "search-box",
        "search {known} --box 9,9,200,150",
        "c.search('{known}', box=(9, 9, 200, 150))",
        "GET search?like={known_id}&box=9,9,200,150",
    ),
    Feature(
        "search-expand", "search {query} --expand --not {known}", "c.search('{query}', expand=True, unlike='{known}')"
    ),
    Feature(
        "search-verify",
        "search {known} --verify",
        "c.search('{known}', verify=True)",
        "GET search?like={known_id}&verify=true",
        once=True,
    ),
    Feature("search-video", "search {clip}", "c.search('{clip}')"),
    Feature("search-sheet", "search {query} --sheet {out}.html", None, once=True),
    Feature(
        "fuse", "fuse search {query} --index {other}", "goldsearch.Fusion(c.directory, '{other}').search('{query}')"
    ),
    Feature("duplicates", "duplicates", "c.duplicates()", "GET duplicates/list.csv", once=True),
    Feature("duplicates-against", "duplicates --against {new}", "c.duplicates(against='{new}')", once=True),
    Feature("concept-folders", "concept train --folders {photos}", "c.concepts.train_folders('{photos}')", once=True),
    Feature(
        "concept-label",
        "concept train 0 --yes {known}",
        "c.concepts.train('0', yes='{known}')",
        f"POST concepts/labels {_LABELS}",
        once=True,
    ),
    Feature("concept-find", "concept find 1", "c.concepts.find('1')", "GET concepts/pictures?name=1"),
    Feature("concept-suggest", "concept suggest 1", "c.concepts.suggest('1')", "GET concepts/suggestions?name=1"),
    Feature("concept-tag", "concept tag", "list(c.concepts.tag())"),
    Feature(
        "concept-export",
        "concept export {out}.csv --overwrite",
        "c.concepts.export_labels('{out}.csv', overwrite=True)",
    ),
    Feature("browse", None, None, "GET pictures?offset=100", once=True),
    Feature("thumbnail", None, None, "GET pictures/{known_id}/thumbnail", once=True),
    Feature("info", "info", "c.info()", "GET status"),
    Feature("check", "check", "c.check()"),
    Feature("export", "export {out}.npy", "c.export('{out}.npy')"),
    Feature("remove", "remove {photos}/0", "c.remove('{photos}/0')", once=True),
    Feature("prune", "prune", "c.prune()", once=True),
    Feature("refit", "rebuild", "c.rebuild()"),
    Feature("merge", "merge {other}", "c.merge('{other}')", once=True),
    Feature("relink", "relink {photos} {out}.moved", "c.relink('{photos}', '{out}.moved')", once=True),
    Feature("backup", "backup {out}.backup", "c.backup('{out}.backup')"),
)

CALL = """
import os, shutil, sys, time, goldsearch
from pathlib import Path
from PIL import Image
from goldsearch import Collection
c = Collection(sys.argv[1])
for _ in range(int(sys.argv[3])):
    started = time.perf_counter()
    eval(sys.argv[2])
print(time.perf_counter() - started)
"""


class Site:
    """Pictures in folders of classes, one in fifty a copy, and their index, with concepts and something to prune."""

    def __init__(self, top: Path, photos: list[Path], count: int) -> None:
        self.top, self.prepared = top, top / "prepared"
        known = top / "photos" / "0" / "0" / "0.jpg"
        self.names = {name: top / name for name in ("photos", "new", "other", "out")} | {
            "known": known,
            "query": top / "new" / "0.jpg",
            "clip": top / "clip.mp4",
            "recipe": top / "recipe.toml",
        }
        if not self.prepared.exists():
            self._prepare(photos, count)
        self.names["known_id"] = fingerprint(str(known))[1].hex()

    def _prepare(self, photos: list[Path], count: int) -> None:
        shutil.rmtree(self.top, ignore_errors=True)
        random = np.random.default_rng(count)
        sources = [photos[n] for n in sorted(random.choice(len(photos), count, replace=count > len(photos)))]
        paths = [self.top / "photos" / f"{n * CLASSES // count}/{n // 50}/{n}.jpg" for n in range(count)]
        others = [self.top / f"new/{n}.jpg" for n in range(50)]
        others += [self.top / f"gone/{n}.jpg" for n in range(count // 10)]
        for number, path in enumerate(paths + others):
            path.parent.mkdir(parents=True, exist_ok=True)
            if number % 50 == 49 and number < count:
                Image.open(paths[number - 1]).resize((300, 225)).save(path)
            else:
                photo = np.asarray(Image.open(sources[number % count]).convert("RGB"))
                view(photo, (400, 300), random, closest=0.4 if number < count else 0.2).save(path, quality=85)
        write(self.names["clip"], pans(sources, 20, (320, 240), random))
        self.names["recipe"].write_text("[encoder]\npower = 0.49\n")
        index = self.top / "preparing"
        goldsearch(index, "index", self.top / "photos", self.top / "gone", self.names["clip"])
        goldsearch(index, "backup", self.names["other"])
        goldsearch(index, "remove", self.top / "gone")
        for name in range(3):
            goldsearch(index, "concept", "train", name, "--yes", *paths[name * count // CLASSES + 1 :][:20])
        goldsearch(index, "concept", "find", 1)
        index.rename(self.prepared)

    def fresh(self) -> Path:
        for path in (self.top / "index", self.top / "out.backup"):
            shutil.rmtree(path, ignore_errors=True)
        shutil.copytree(self.prepared, self.top / "index")
        os.sync()
        return self.top / "index"

    def command(self, feature: Feature) -> tuple[float, float]:
        words = feature.command.format(**self.names).split()
        words = [path for word in words for path in (Path(word[:-1]).iterdir() if word.endswith("*") else [word])]
        return measured(goldsearch_command(self.fresh(), *words))[:2]

    def python(self, feature: Feature) -> tuple[float, float]:
        arguments = [self.fresh(), feature.python.format(**self.names), 1 if feature.once else 2]
        _, megabytes, output = measured([sys.executable, "-P", "-c", CALL, *arguments])
        return float(output), megabytes

    def http(self, feature: Feature) -> tuple[float, float]:
        method, path, *body = feature.http.format(**self.names).split(" ", 2)
        with serving(self.fresh()) as server:
            connection = http.client.HTTPConnection("127.0.0.1", server.port)
            headers = {"authorization": f"Bearer {server.token}", "content-type": "application/json"}
            for request in [("GET", "/api/pulse")] + [(method, f"/api/{path}", *body)] * (1 if feature.once else 2):
                started = time.perf_counter()
                connection.request(*request, headers=headers)
                response = connection.getresponse()
                reply, seconds = response.read(), time.perf_counter() - started
                if response.status != 200:
                    raise SystemExit(f"{feature.name}: {json.loads(reply)}")
            status = Path(f"/proc/{server.process.pid}/status").read_text()
            return seconds, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


def measured(command: list[object]) -> tuple[float, float, str]:
    """A process's seconds, peak MB and output. GNU time starts it, since a child inherits its parent's peak."""
    started = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return time.perf_counter() - started, int(done.stderr.split()[-1]) * 1024 / 1e6, done.stdout


def lines(feature: Feature, small: Site, large: Site) -> Iterator[str]:
    for interface in ("command", "python", "http"):
        if getattr(feature, interface):
            (before, _), (after, megabytes) = (getattr(site, interface)(feature) for site in (small, large))
            figures = f"{1e3 * before:9,.0f} ms {1e3 * after:9,.0f} ms {after / before:6.1f}x {megabytes:6.0f} MB"
            yield f"{feature.name:20}{interface:8}{figures}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("features", nargs="*", metavar="FEATURE", help="names, or their beginnings; by default all")
    parser.add_argument("--photos", type=Path, help="JPEGs to make views of; by default scikit-image's photos")
    parser.add_argument("--size", type=int, default=500, help="pictures in the smaller collection")
    parser.add_argument("--scratch", type=Path, help="keep the generated files here for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        top, photos = (options.scratch or Path(temporary)).resolve(), photos_in(options.photos)
        sites = [Site(top / str(count), photos, count) for count in (options.size, 10 * options.size)]
        for feature in FEATURES:
            if feature.name.startswith(tuple(options.features or [""])):
                for line in lines(feature, *sites):
                    print(line, flush=True)


if __name__ == "__main__":
    main()
