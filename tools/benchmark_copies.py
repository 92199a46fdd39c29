"""Measure `duplicates` and `search --verify`: python tools/benchmark_copies.py CHECK [FOLDER]

FOLDER holds JPEGs. For `quality` and `extras` no two of them may be copies; by default scikit-image's photos are used.
"""

import argparse
import itertools
import json
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from edits import EDITS, PLAIN_EDITS, SECOND_SHOTS, exposed, next_frame, page
from PIL import Image, ImageOps
from samples import photos_in, write_views
from timing import goldsearch, medians, report

from goldsearch import Collection

_SIZE = (640, 480)


def write_copies(photos: list[Path], folder: Path, edits: list[str], seed: int = 0) -> dict[frozenset[str], str]:
    """Write each photo and one edit of it, and return the edit of each pair."""
    random, truth = np.random.default_rng(seed), {}
    folder.mkdir(parents=True)
    for number, (photo, name) in enumerate(zip(photos, itertools.cycle(edits))):
        original, paths = ImageOps.contain(Image.open(photo).convert("RGB"), _SIZE), (f"{number}.jpg", f"{number}e.jpg")
        original.save(folder / paths[0], quality=90)
        EDITS[name](original, random).convert("RGB").save(folder / paths[1], quality=int(random.integers(55, 85)))
        truth[frozenset(str(folder / path) for path in paths)] = name
    return truth


def pairs_found(index: Path) -> set[frozenset[str]]:
    groups = [json.loads(line)["paths"] for line in goldsearch(index, "duplicates").output.splitlines()]
    return {frozenset(pair) for group in groups for pair in itertools.combinations(group, 2)}


def quality(photos: list[Path], scratch: Path) -> bool:
    """Every kind of edit, among simulated bursts and screenshots of one app."""
    random, found, tried, wrong = np.random.default_rng(1), Counter(), Counter(), 0
    photos = [photos[number] for number in random.permutation(len(photos))]
    bursts, originals = photos[: len(photos) // 10], photos[len(photos) // 10 :][: 20 * len(EDITS)]
    # A few photos are used again in several rounds, each with an index of its own.
    for turn in range(-(-10 * len(EDITS) // len(originals))):
        folder, index = scratch / f"photos{turn}", scratch / f"index{turn}"
        truth = write_copies(originals, folder, np.roll(list(EDITS), turn * len(originals)).tolist(), turn)
        for number, photo in enumerate(bursts):
            for frame in range(2):
                shot = next_frame(ImageOps.contain(Image.open(photo).convert("RGB"), _SIZE), random, 0.01)
                shot.save(folder / f"burst{number}-{frame}.jpg", quality=90)
        for number in range(5):
            page(random).save(folder / f"page{number}.png")
        goldsearch(index, "index", folder)
        pairs = pairs_found(index)
        tried.update(truth.values())
        found.update(name for pair, name in truth.items() if pair in pairs)
        wrong += len(pairs - truth.keys())
    print(", ".join(f"{name} {found[name]}/{tried[name]}" for name in EDITS))
    report("recall", 100 * found.total() / tried.total(), f"{found.total()} of {tried.total()} copies")
    return report("precision", 100 * found.total() / (found.total() + wrong), f"{wrong} wrong pairs", least=95)


def extras(photos: list[Path], scratch: Path) -> bool:
    """Each photo with a second shot that has no capture time, or with an edit. Only the edit may be listed."""
    random, tried, listed, grouped, wrong = np.random.default_rng(2), Counter(), Counter(), Counter(), Counter()
    makers = {**SECOND_SHOTS, **EDITS}
    names = [*SECOND_SHOTS] * 30 + [*EDITS] * 6
    for start in range(0, len(names), len(photos)):
        folder, index = scratch / f"photos{start}", scratch / f"index{start}"
        folder.mkdir()
        pairs = {}
        for number, (photo, name) in enumerate(zip(random.permutation(photos), names[start:], strict=False)):
            scene, pair = ImageOps.contain(Image.open(photo).convert("RGB"), _SIZE), (f"{number}.jpg", f"{number}e.jpg")
            exposed(scene, random).save(folder / pair[0], quality=90)
            other = makers[name](scene if name in SECOND_SHOTS else Image.open(folder / pair[0]), random)
            other.convert("RGB").save(folder / pair[1], quality=90 if name in SECOND_SHOTS else 70)
            pairs[tuple(str(folder / file) for file in pair)] = name
        goldsearch(index, "index", folder)
        found = pairs_found(index)
        extra = {json.loads(line)["path"] for line in goldsearch(index, "duplicates", "--extra").output.splitlines()}
        for (original, other), name in pairs.items():
            tried[name] += 1
            grouped[name] += frozenset((original, other)) in found
            listed[name] += other in extra
            wrong[name] += original in extra or (other in extra and name in SECOND_SHOTS)
    print(
        "grouped, listed, tried:", ", ".join(f"{name} {grouped[name]}/{listed[name]}/{tried[name]}" for name in makers)
    )
    plain = [sum(counts[name] for name in PLAIN_EDITS) for counts in (listed, grouped)]
    report("plain copies listed, %", 100 * plain[0] / plain[1], "{} of {} that were grouped".format(*plain))
    return report(
        "second shots and originals listed", wrong.total(), f"of {tried.total()} pairs {dict(+wrong)}", most=0
    )


def _timed(folders: list[Path], index: Path) -> tuple[float, float]:
    shutil.rmtree(index, ignore_errors=True)
    return goldsearch(index, "index", *folders).seconds, goldsearch(index, "duplicates").seconds


def speed(photos: list[Path], scratch: Path) -> bool:
    """The photos as they are, and an edit of three in ten."""
    write_copies(photos[: len(photos) * 3 // 10], scratch / "edited", list(EDITS))
    for original in (scratch / "edited").glob("*[0-9].jpg"):
        original.unlink()
    (scratch / "photos").mkdir()
    for number, photo in enumerate(photos):
        shutil.copy(photo, scratch / "photos" / f"{number}{photo.suffix}")
    folders, index = [scratch / "photos", scratch / "edited"], scratch / "index"
    indexing, finding = np.median([_timed(folders, index) for _ in range(3)], axis=0)
    report("seconds for a second run", goldsearch(index, "duplicates").seconds, "nothing is new")
    write_copies(photos[-5:], scratch / "edited" / "new", list(EDITS))
    goldsearch(index, "index")
    report("seconds after adding 10", goldsearch(index, "duplicates").seconds, "five photos and an edit of each")
    return report("duplicates / index", finding / indexing, f"{finding:.1f} s and {indexing:.1f} s", most=5)


def scale(_photos: list[Path], scratch: Path) -> bool:
    """Drawn scenes, since all must differ; one picture in ten is an edit of another."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support import write_pictures

    seconds = []
    for count in (900, 9000):
        folder = scratch / str(count)
        scenes = write_pictures(folder, range(count), size=(320, 240))
        random = np.random.default_rng(0)
        for scene, edit in zip(scenes[::9], itertools.cycle(EDITS.values())):
            edit(Image.open(scene), random).convert("RGB").save(scene.with_suffix(".edit.jpg"))
        seconds.append(_timed([folder], scratch / "index")[1])
    return report("10,000 pictures / 1,000", seconds[1] / seconds[0], "{:.1f} s and {:.1f} s".format(*seconds), most=13)


def verify(photos: list[Path], scratch: Path) -> bool:
    [query] = write_views(photos[:1], scratch / "query", 1, _SIZE)
    write_views(photos, scratch / "photos", 400, _SIZE, closest=0.7)
    goldsearch(index := scratch / "index", "index", scratch / "photos")
    report("seconds with a cold cache", goldsearch(index, "search", query, "--verify").seconds, "whole command")
    collection = Collection(index)

    def in_python(verify: bool) -> float:
        started = time.perf_counter()
        collection.search(query, verify=verify)
        return time.perf_counter() - started

    plain, verified = medians(7, lambda: in_python(False), lambda: in_python(True))
    report("seconds added in Python", verified - plain, f"{verified:.3f} s and {plain:.3f} s")
    plain, verified = medians(
        7,
        lambda: goldsearch(index, "search", query).seconds,
        lambda: goldsearch(index, "search", query, "--verify").seconds,
    )
    return report("seconds added by --verify", verified - plain, f"{verified:.2f} s and {plain:.2f} s", most=0.2)


def main() -> int:
    checks = {check.__name__: check for check in (quality, extras, speed, scale, verify)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("folder", nargs="?", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return int(not checks[options.check](photos_in(options.folder), Path(scratch).resolve()))


if __name__ == "__main__":
    sys.exit(main())
