"""Large, synthetic collections: the real vectors of many crops of some photos, and mixtures of those vectors."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image
from samples import view

from goldsearch import describe
from goldsearch.encoders.normalise import l2_normalised
from goldsearch.media.fingerprint import Stamp, digest_of
from goldsearch.store.records import Content, Description, File, Root, Row, pack_vector
from goldsearch.store.store import Store

SIZE = (320, 240)
_FILES_PER_FOLDER = 200
_FILES_PER_BATCH = 5000
_CONTENT = Content("image", *SIZE, "JPEG", None, False)


def crops(photos: list[Path], count: int, seed: int) -> Iterator[Image.Image]:
    """`count` simulated shots, spread evenly over the photos."""
    random = np.random.default_rng(seed)
    for path, numbers in zip(photos, np.array_split(np.arange(count), len(photos)), strict=True):
        if len(numbers):
            photo = np.asarray(Image.open(path).convert("RGB"))
            yield from (view(photo, SIZE, random) for _ in numbers)


def crop_vectors(photos: list[Path], count: int) -> np.ndarray:
    """In random order, as float16."""
    vectors = np.array([describe(crop).astype(np.float16) for crop in crops(photos, count, seed=0)])
    return vectors[np.random.default_rng(0).permutation(count)]


def entries(real: np.ndarray, count: int) -> Iterator[np.ndarray]:
    """The real vectors, then each of them again and again with a weaker share of two others."""
    random = np.random.default_rng(1)
    for number in range(count):
        vector = real[number % len(real)].astype(np.float32)
        if number >= len(real):
            others = real[random.integers(len(real), size=2)].astype(np.float32)
            vector = l2_normalised(vector + random.uniform(0.2, 0.7, 2).astype(np.float32) @ others)
        yield vector


def write_store(index: Path, root: Path, files: Iterable[tuple[str, np.ndarray]]) -> None:
    """A store of these relative paths and vectors, under a root that need not exist. It has no derived files yet."""
    store, numbered = Store(index, create=True), enumerate(files)
    with store.writing() as batch:
        batch.put_root(Root(root_id := batch.next_number("root"), str(root)))
    while some := list(islice(numbered, _FILES_PER_BATCH)):
        with store.writing() as batch:
            for number, (path, vector) in some:
                file = File(root_id, path, Stamp(number + 1, 1, 1, number + 1), digest_of(number.to_bytes(8)))
                batch.put_file(file)
                batch.put_description(file.digest, Description(_CONTENT, [Row(pack_vector(vector))]), path)


def write_index(index: Path, real: np.ndarray, count: int) -> None:
    """`count` entries, in ten folders of many subfolders."""
    paths = (f"{number * 10 // count}/{number // _FILES_PER_FOLDER}/{number}.jpg" for number in range(count))
    write_store(index, index.with_suffix(".photos"), zip(paths, entries(real, count), strict=True))
