"""Score and time video search. Linux only. Exits 1 if a target is missed.

    python tools/benchmark_video.py CLIPS PHOTOS [CHECK...] [--recipe NAME]... [--scratch FOLDER]

CLIPS has a subfolder for each distinct clip; PHOTOS has JPEGs at any depth.
"""

import argparse
import itertools
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import av
import clips
import numpy as np
from samples import photos_in
from timing import goldsearch, medians, parse_with_checks, python, report

from goldsearch import Collection

PART_SECONDS, PANS = 15, 8
DECODE_ALL = """
import av, sys, time
started = time.perf_counter()
with av.open(sys.argv[1]) as container:
    for frame in container.decode(video=0):
        pass
print(time.perf_counter() - started)
"""
PEAK = """
import re, sys
from goldsearch import describe
describe(sys.argv[1])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@dataclass
class Bench:
    scratch: Path
    originals: list[Path]
    photo_folder: Path
    recipes: list[str]

    @cached_property
    def photos(self) -> list[Path]:
        return photos_in(self.photo_folder)

    @cached_property
    def edited(self) -> Path:
        """A folder for each source with ten versions of it, and distractors that share only the intro.

        The sources are pans and successive parts of the clips, so that different ones may show the same room.
        """
        folder, random = self.scratch / "edited", np.random.default_rng(0)
        if folder.exists():
            return folder

        def pans(seconds: float) -> clips.Frames:
            return list(clips.pans(self.photos, seconds, (256, 144), random))

        def sources() -> object:
            for frames in map(clips.read, self.originals):
                count = max(1, round(len(frames) / clips.RATE / PART_SECONDS))
                yield from (frames[n * len(frames) // count : (n + 1) * len(frames) // count] for n in range(count))
            yield from (pans(PART_SECONDS) for _ in range(PANS))

        intro = pans(4)
        for number, frames in enumerate(sources()):
            versions = {name: edit(frames) for name, edit in clips.EDITS.items()}
            versions["original"] = frames
            versions["intro"] = clips.fitted(intro, frames) + frames
            versions["extended"] = clips.fitted(pans(10), frames) + frames + clips.fitted(pans(10), frames)
            for name, version in versions.items():
                clips.write(folder / str(number) / f"{name}.mp4", version)
            clips.write(folder / str(number) / "starved.mp4", frames, crf=42)
            clips.write(folder / f"other{number}" / "distractor.mp4", intro + pans(PART_SECONDS))
        return folder

    def indexed(self, name: str, *paths: Path, recipe: str = "photo") -> Collection:
        collection = Collection(self.scratch / f"{name}.index", recipe=recipe)
        collection.index(*paths)
        return collection

    def long_video(self, minutes: int) -> Path:
        """1080p H.264. One encoded minute is repeated, which costs a decoder the same as distinct ones."""
        path, minute = self.scratch / f"long{minutes}" / "long.mp4", self.scratch / "minute.mp4"
        if not minute.exists():
            clips.write(
                minute, clips.pans(self.photos, 60, (1920, 1080), np.random.default_rng(1)), crf=23, preset="superfast"
            )
        if not path.exists():
            path.parent.mkdir()
            with av.open(path, "w") as output:
                for repeat in range(minutes):
                    with av.open(minute) as source:
                        stream = output.streams[0] if repeat else output.add_stream_from_template(source.streams[0])
                        for packet in (packet for packet in source.demux() if packet.size):
                            shift = int(repeat * 60 / packet.time_base)
                            packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                            output.mux(packet)
        return path


def versions(bench: Bench) -> bool:
    """Every version is a query, and the other versions of its source are the answers."""
    queries = [path for path in sorted(bench.edited.glob("*/*")) if path.stem != "distractor"]
    for recipe in bench.recipes:
        collection = bench.indexed(f"edited-{Path(recipe).stem}", bench.edited, recipe=recipe)
        paths, pooled = collection.vectors()
        centred = pooled - pooled.mean(axis=0)
        centred /= np.linalg.norm(centred, axis=1, keepdims=True)
        by_pooled = ([paths[n] for n in np.argsort(-centred @ centred[paths.index(query)])] for query in queries)
        by_search = ([hit.path for hit in hits] for hits in collection.search_each(queries, top=len(paths)))
        searched, alone = (mean_average_precision(queries, rankings) for rankings in (by_search, by_pooled))
        report(f"mAP with {recipe}", 100 * searched, f"{100 * alone:.1f} by pooled vectors alone; {len(paths)} videos")
    return True


def mean_average_precision(queries: list[Path], rankings: object) -> float:
    precisions = []
    for query, ranking in zip(queries, rankings, strict=True):
        ranks = np.flatnonzero([path.parent == query.parent for path in ranking if path != query])
        precisions.append((np.arange(1, len(ranks) + 1) / (ranks + 1)).sum() / (len(list(query.parent.iterdir())) - 1))
    return float(np.mean(precisions))


def copies(bench: Bench) -> bool:
    """Versions that show the whole of a source and little else are copies of it."""
    whole = [path for path in bench.edited.glob("*/*") if path.stem not in ("trim", "extended", "intro")]
    truth = {frozenset(pair) for pair in itertools.combinations(whole, 2) if pair[0].parent == pair[1].parent}
    groups = bench.indexed("edited-photo", bench.edited).duplicates()
    found = {frozenset(pair) for group in groups for pair in itertools.combinations(group.paths, 2)}
    wrong = sum(len({path.parent for path in pair}) > 1 for pair in found)
    return report(
        "Pairs of different videos called copies",
        wrong,
        f"{len(found & truth)} of {len(truth)} true pairs found",
        most=0,
    )


def stills(bench: Bench) -> bool:
    """Frames at random moments, as they are decoded, searched among the clips and the photos."""
    collection, random = bench.indexed("stills", bench.photo_folder, *bench.originals), np.random.default_rng(2)
    right, errors = [], []
    for path in bench.originals:
        with av.open(path) as container:
            chosen = ((frame.time, frame.to_image()) for frame in container.decode(video=0) if random.random() < 0.1)
            times, images = zip(*chosen, strict=True)
        for moment, [hit] in zip(times, collection.search_each(images, top=1), strict=True):
            right.append(hit.path == path)
            errors += [abs(hit.time - moment)] if right[-1] else []
    detail = f"{len(right)} stills among {len(collection):,} files; median error {np.median(errors):.2f} s"
    return report("Stills that find their clip first, %", 100 * np.mean(right), detail, least=95)


def speed(bench: Bench) -> bool:
    video = bench.long_video(5)
    with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
        ours, theirs = medians(
            1,
            lambda: goldsearch(Path(folder), "index", video.parent, cores=1).seconds,
            lambda: float(python(DECODE_ALL, video, cores=1).output),
        )
    return report(
        "Indexing 5 minutes of 1080p, speed over decoding it",
        theirs / ours,
        f"{ours:.1f} s against {theirs:.1f}; one core",
        least=5,
    )


def memory(bench: Bench) -> bool:
    short, long = (int(python(PEAK, bench.long_video(minutes)).output) / 1000 for minutes in (5, 30))
    return report(
        "Peak memory on 30 minutes over that on 5", long / short, f"{long:.0f} MB against {short:.0f}", most=1.2
    )


CHECKS = {check.__name__: check for check in (versions, copies, stills, speed, memory)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--recipe", action="append", help="a recipe for `versions`; by default photo")
    parser.add_argument("--scratch", type=Path, help="keep the generated files here for the next run")
    options = parse_with_checks(parser, CHECKS)
    originals = [min(folder.iterdir()) for folder in sorted(options.clips.resolve().iterdir()) if folder.is_dir()]
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (options.scratch or Path(temporary)).resolve()
        bench = Bench(scratch, originals, options.photos.resolve(), options.recipe or ["photo"])
        met = [CHECKS[name](bench) for name in options.checks]
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
