"""Run DINOv2-small on ONNX Runtime. Its graph is built once for each set of weights, and kept in the user's cache."""

import os
import tempfile
import threading
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import platformdirs

from goldsearch.arrays import Floats, Pixels
from goldsearch.descriptors.neural import weights
from goldsearch.descriptors.neural.shape import PARAMETERS, PATCH, TRAINED_SIDE
from goldsearch.errors import RecipeError
from goldsearch.media.fingerprint import DIGEST_BYTES, digest_of

_GRAPH_VERSION = 1
"""Part of a cached graph's name. It goes up whenever the graph is built differently."""
_LIBRARIES = ("onnxruntime", "onnx", "safetensors", "huggingface_hub")
_VNNI = frozenset({"*AVX_VNNI", "*AVX512-CLX"})
"""As OpenCV lists them. It appends a question mark to what the processor lacks."""
_loading = threading.Lock()


def tokens_of(pixels: Pixels, sha256: str, *, quantised: bool) -> Floats:
    """(1 + patches, WIDTH): the class token, then the patches' row by row. Both sides are multiples of `PATCH`."""
    rows, columns = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
    patches = pixels.reshape(rows, PATCH, columns, -1).swapaxes(1, 2).reshape(rows, columns, -1)
    with _loading:
        session = _session(sha256, quantised)
    inputs = {"patches": patches, "row_blend": _blend(rows), "column_blend": _blend(columns)}
    return np.asarray(session.run(None, inputs)[0][0])


@cache
def _blend(count: int) -> Floats:
    """(count, TRAINED_SIDE): bicubic resizing along one axis, as a matrix."""
    identity = np.eye(TRAINED_SIDE, dtype=np.float32)
    return np.asarray(cv2.resize(identity, (TRAINED_SIDE, count), interpolation=cv2.INTER_CUBIC), np.float32)


@cache
def _session(sha256: str, quantised: bool) -> Any:
    graph = prepared_graph(sha256, quantised=quantised)
    # Otherwise it reports its use to Microsoft. It reads this as it starts.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # pictures are spread over the cores, not the work on one
    # x86 processors without VNNI would clip their sums of 8-bit products. The cure slows down the others too.
    if _VNNI.isdisjoint(cv2.getCPUFeaturesLine().split()):
        options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def prepared_graph(sha256: str, *, quantised: bool) -> bytes:
    """The cached graph. If it is missing or damaged, it is built, from weights that may have to be downloaded."""
    if missing := [name for name in _LIBRARIES if not find_spec(name)]:
        raise RecipeError(
            f"the neural recipe needs {', '.join(missing)}:"
            ' install goldsearch with its neural extra, as in pip install ".[neural]"'
        )
    named = weights.named_file(sha256)
    name = f"dinov2-{sha256}-{'int8' if quantised else 'float32'}-{_GRAPH_VERSION}.graph"
    path = platformdirs.user_cache_path("goldsearch", appauthor=False) / name
    with suppress(OSError), path.open("rb") as file:
        digest, graph = file.read(DIGEST_BYTES), file.read()
        if digest == digest_of(graph):
            return graph
    graph = _built(named or weights.downloaded_file(sha256), quantised)
    with suppress(OSError):  # where it cannot be kept, each process builds its own
        _write_atomically(path, digest_of(graph) + graph)
    return graph


def _built(path: Path, quantised: bool) -> bytes:
    from safetensors import SafetensorError
    from safetensors.numpy import load

    from goldsearch.descriptors.neural.graph import serialised_graph

    try:
        arrays = {name: array.astype(np.float32, copy=False) for name, array in load(path.read_bytes()).items()}
        if (count := sum(array.size for array in arrays.values())) != PARAMETERS:
            raise ValueError(f"it has {count:,} numbers, not {PARAMETERS:,}")
        return serialised_graph(arrays, quantised=quantised)
    except (SafetensorError, KeyError, ValueError) as error:
        raise RecipeError(f"{path} is not DINOv2-small in the layout of {weights.REPOSITORY}: {error}") from error


def _write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        (part := Path(folder, path.name)).write_bytes(data)
        part.replace(path)
