"""A fixed picture, with which to warm up a describer and to tell whether two machines give the same vectors."""

import io
import os
import tempfile

import numpy as np
from PIL import Image

from goldsearch.indexing.workers import Describer
from goldsearch.store.records import Description


def probe_picture() -> bytes:
    """A JPEG with edges and colours at several scales, large enough to be decoded at a reduced size."""
    random = np.random.default_rng(0)
    cells = sum(np.kron(random.integers(0, 86, (720 // n, 960 // n, 3)), np.ones((n, n, 1), int)) for n in (8, 30, 120))
    stream = io.BytesIO()
    Image.fromarray(np.asarray(cells, np.uint8)).save(stream, "JPEG")
    return stream.getvalue()


def describe_bytes(describer: Describer, picture: bytes) -> Description:
    with tempfile.TemporaryDirectory(prefix="goldsearch-") as folder:
        with open(path := os.path.join(folder, "probe.jpg"), "wb") as file:
            file.write(picture)
        return describer.describe(path)
