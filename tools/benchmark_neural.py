"""Check and time the neural recipe beside DINOv2-small in transformers. Linux only. Exits 1 if a target is missed.

    python tools/benchmark_neural.py PEER [CHECK...] [--photos FOLDER]

PEER is the Python of another environment, which has torch, transformers and Pillow.
"""

import argparse
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image
from samples import photos_in, write_views
from timing import goldsearch, medians, parse_with_checks, report, run

from goldsearch import load_recipe
from goldsearch.descriptors.neural import network, weights
from goldsearch.encoders.normalise import l2_normalised

PICTURES = 240
SIZES = [(224, 224), (252, 196), (182, 280), (616, 84)]
LOAD = f"""
import sys, time, numpy, torch, transformers
from PIL import Image
transformers.logging.disable_progress_bar()
torch.set_grad_enabled(False)
model = transformers.AutoModel.from_pretrained("{weights.REPOSITORY}", dtype=torch.float32)
processor = transformers.AutoImageProcessor.from_pretrained("{weights.REPOSITORY}")
"""
TOKENS = """
for path in sys.argv[1:]:
    inputs = processor(Image.open(path), do_resize=False, do_center_crop=False, return_tensors="pt")
    numpy.save(path + ".npy", model(**inputs).last_hidden_state[0].numpy())
"""
EMBED = """
torch.set_num_threads(1)
started = time.perf_counter()
for first in range(1, len(sys.argv), 8):
    model(**processor([Image.open(path) for path in sys.argv[first : first + 8]], return_tensors="pt"))
print(time.perf_counter() - started)
"""


@dataclass
class Bench:
    scratch: Path
    peer: Path
    photos: list[Path]

    @cached_property
    def views(self) -> list[Path]:
        return write_views(self.photos, self.scratch / "views", PICTURES, (640, 480))

    def index(self, index: Path, recipe: str, cores: int | None = None) -> float:
        return goldsearch(index, "index", self.views[0].parents[1], "--recipe", recipe, cores=cores).seconds


def tokens(bench: Bench) -> bool:
    """Both get the same pixels, in several shapes."""
    paths = [bench.scratch / f"{number}.png" for number in range(min(16, len(bench.photos)))]
    for number, (photo, path) in enumerate(zip(bench.photos, paths, strict=False)):
        Image.open(photo).convert("RGB").resize(SIZES[number % len(SIZES)]).save(path)
    run(bench.peer, "-c", LOAD + TOKENS, *paths)

    def mean_cosine(path: Path, quantised: bool) -> float:
        ours = network.tokens_of(np.asarray(Image.open(path)), weights.PUBLISHED, quantised=quantised)
        return float(np.vecdot(l2_normalised(ours), l2_normalised(np.load(f"{path}.npy"))).mean())

    met = []
    for name, quantised, least in (("float32", False, 99.99), ("8 bits", True, 98)):
        cosines = [100 * mean_cosine(path, quantised) for path in paths]
        detail = f"the worst of {len(paths)} pictures; {np.mean(cosines):.4f} on average"
        met.append(report(f"Cosine with transformers' tokens in {name}, %", min(cosines), detail, least=least))
    return all(met)


def indexing(bench: Bench) -> bool:
    """Our time is that of the whole command, with its start. The peer's leaves out that and its loading."""
    ours, photo = (bench.index(bench.scratch / f"{recipe}.timed", recipe, cores=1) for recipe in ("neural", "photo"))
    theirs = float(run(bench.peer, "-c", LOAD + EMBED, *bench.views, cores=1).output)
    each = [f"{1000 * seconds / PICTURES:.1f}" for seconds in (ours, theirs, photo)]
    detail = "{} ms a picture against {}; photo takes {}; one core".format(*each)
    return report("Indexing 640x480 JPEGs, speed over transformers'", theirs / ours, detail, least=2.5)


def search(bench: Bench) -> bool:
    for recipe in ("neural", "photo"):
        bench.index(bench.scratch / f"{recipe}.timed", recipe)

    def seconds(recipe: str) -> float:
        return goldsearch(bench.scratch / f"{recipe}.timed", "search", bench.photos[0]).seconds

    ours, photo = medians(5, lambda: seconds("neural"), lambda: seconds("photo"))
    return report("A whole search, time over photo's", ours / photo, f"{ours:.2f} s against {photo:.2f}")


CHECKS = {check.__name__: check for check in (tokens, indexing, search)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer", type=Path)
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs; by default scikit-image's samples")
    options = parse_with_checks(parser, CHECKS)
    load_recipe("neural").source.check_installed()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options.peer, photos_in(options.photos))
        met = [CHECKS[name](bench) for name in options.checks]
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
