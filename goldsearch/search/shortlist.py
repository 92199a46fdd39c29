"""Nearest compressed vectors by inner product. The only module that touches `faiss`."""

import math
import mmap
from collections.abc import Iterator
from functools import cached_property
from typing import Any, BinaryIO, Self

import faiss as _faiss
import numpy as np
from numpy.typing import NDArray

from goldsearch.arrays import Floats, Integers
from goldsearch.search.threads import on_one_thread

faiss: Any = _faiss  # its type stubs lack much of its Python layer

QUANTISED_FROM = 2048
INVERTED_FROM = 32_768
_LISTS_PER_ROOT = 4
_SCANNED_PER_ROOT = 150
_SAMPLES_PER_LIST = 40
_KMEANS_ROUNDS = 8
_ROWS_PER_BLOCK = 16_384

_CELL_SIZE = 256
_CELLS_SEARCHED = 12
_SAMPLES_PER_CELL = 32

_INNER_PRODUCT = faiss.METRIC_INNER_PRODUCT


class Selection:
    """Some rows, or all others."""

    def __init__(self, rows: Integers, *, excluding: bool = False) -> None:
        self._is_named = np.zeros(rows.max(initial=0) + 2, bool)
        self._is_named[rows] = True
        self._excluding = excluding
        named = faiss.IDSelectorBitmap(np.packbits(self._is_named, bitorder="little"))
        self.selector: Any = faiss.IDSelectorNot(named) if excluding else named
        self.list_sizes: dict[Segment, Integers] = {}
        """How many of these rows each list of a segment holds, once that has been counted."""

    def admits(self, rows: Integers) -> NDArray[np.bool_]:
        return np.asarray(self._is_named.take(rows, mode="clip") != self._excluding)


class Segment:
    """A FAISS index of vectors by row id, which never changes. This kind compares a query with all of them."""

    def __init__(self, index: Any, name: str = "", memory: object = None) -> None:
        self.name = name
        """That of its file, if it has one."""
        self._index, self._memory = index, memory

    def __len__(self) -> int:
        return int(self._index.ntotal)

    @staticmethod
    def of(rows: Integers, vectors: NDArray[np.float16]) -> "Segment":
        """Exact for few rows, with 8 bits a number for more, and with inverted lists for many."""
        size = vectors.shape[1]
        if len(rows) < QUANTISED_FROM:
            index = faiss.IndexIDMap(faiss.IndexFlatIP(size))
        elif len(rows) < INVERTED_FROM:
            index = faiss.IndexIDMap(faiss.IndexScalarQuantizer(size, faiss.ScalarQuantizer.QT_8bit, _INNER_PRODUCT))
            index.train(_extremes(vectors))
        else:
            return InvertedSegment.clustered(rows, vectors)
        index.add_with_ids(vectors.astype(np.float32), rows)
        return Segment(index)

    @staticmethod
    def within(memory: mmap.mmap, name: str) -> "Segment":
        """Use a mapped file in place. FAISS's own mapping takes only file names that are UTF-8."""
        data = np.frombuffer(memory, np.uint8)
        index = faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(data), len(data)))
        return (InvertedSegment if isinstance(index, faiss.IndexIVF) else Segment)(index, name, data)

    def write(self, file: BinaryIO) -> None:
        failures: list[OSError] = []

        def write(data: bytes) -> int:
            try:
                file.write(data)
            except OSError as error:  # FAISS would lose its cause
                failures.append(error)
            return len(data)

        faiss.write_index(self._index, faiss.PyCallbackIOWriter(write))
        if failures:
            raise failures[0]

    @property
    def kind(self) -> str:
        return "exact" if isinstance(faiss.downcast_index(self._index.index), faiss.IndexFlat) else "quantised"

    def rows(self) -> Integers:
        return np.asarray(faiss.vector_to_array(self._index.id_map))

    def blocks(self) -> Iterator[tuple[Integers, Floats]]:
        """All rows, with their vectors as they were rounded."""
        rows = self.rows()
        for block in _blocks(len(rows)):
            yield rows[block], self._index.index.reconstruct_n(block.start, len(rows[block]))

    def nearest(
        self, queries: Floats, handicaps: Floats, count: int, selection: Selection | None
    ) -> tuple[Integers, Floats]:
        """(forms, at most count) rows and scores for the (forms, size) queries. Where there are too few, the row is -1.

        The forms are those of one query. Each loses its share in `handicaps` of a score's distance from 1.
        """
        parameters = faiss.SearchParameters()
        parameters.sel = selection and selection.selector
        # In a short job, FAISS's threads mostly wait for cores on which NumPy's still spin. This limit is per thread.
        with on_one_thread(faiss.omp_get_max_threads, faiss.omp_set_num_threads):
            scores, rows = self._index.search(queries, min(count, len(self)), params=parameters)
        return rows, scores


class InvertedSegment(Segment):
    """Compares a query only with the vectors in the lists whose centres are nearest."""

    @classmethod
    def clustered(cls, rows: Integers, vectors: NDArray[np.float16]) -> Self:
        size, lists = vectors.shape[1], _LISTS_PER_ROOT * math.isqrt(len(rows))
        sample = np.random.default_rng(0).permutation(len(rows))[: _SAMPLES_PER_LIST * lists]
        means = faiss.Kmeans(size, lists, niter=_KMEANS_ROUNDS, spherical=True, min_points_per_centroid=1)
        means.train(vectors[sample].astype(np.float32))
        index = faiss.IndexIVFScalarQuantizer(
            means.index, size, lists, faiss.ScalarQuantizer.QT_8bit, _INNER_PRODUCT, False
        )
        index.train(_extremes(vectors))
        for block in _blocks(len(rows)):
            index.add_with_ids(vectors[block].astype(np.float32), rows[block])
        return cls(index)

    @property
    def kind(self) -> str:
        return "inverted"

    @cached_property
    def _centres(self) -> Floats:
        return np.asarray(self._index.quantizer.reconstruct_n(0, self._index.nlist))

    @cached_property
    def _sizes(self) -> Integers:
        return np.fromiter(map(self._index.invlists.list_size, range(self._index.nlist)), np.int64)

    def _lists(self) -> Iterator[tuple[int, Integers]]:
        lists = self._index.invlists
        for number in np.flatnonzero(self._sizes).tolist():
            yield number, faiss.rev_swig_ptr(lists.get_ids(number), int(self._sizes[number]))

    @cached_property
    def _rows(self) -> Integers:
        return np.concatenate([rows for _, rows in self._lists()])

    def rows(self) -> Integers:
        return self._rows

    def blocks(self) -> Iterator[tuple[Integers, Floats]]:
        for number, rows in self._lists():
            codes = faiss.rev_swig_ptr(self._index.invlists.get_codes(number), len(rows) * self._index.code_size)
            yield rows, self._index.sq.decode(codes.reshape(len(rows), -1))

    def _sizes_within(self, selection: Selection) -> Integers:
        if self not in selection.list_sizes:
            places = np.flatnonzero(selection.admits(self._rows))
            selection.list_sizes[self] = np.diff(np.searchsorted(places, self._sizes.cumsum()), prepend=0)
        return selection.list_sizes[self]

    def _lists_to_scan(self, queries: Floats, handicaps: Floats, count: int, sizes: Integers) -> list[Integers]:
        """For each form, its share of the best pairs of a form and a list, until those hold enough selected rows.

        Counting selected rows, not lists, keeps a narrow filter as thorough as none.
        """
        enough = max(_SCANNED_PER_ROOT * math.isqrt(len(self)), 2 * count * len(queries))
        held = np.flatnonzero(sizes)
        # A centre scores lower than its best members, so a handicap counts for more among them.
        distances = ((1 - queries @ self._centres.T) * (1 + 2 * handicaps[:, None])).take(held, axis=1).ravel()
        # Sorting all pairs would take longer than scanning the best.
        most = 4 * enough * len(held) // max(sizes.sum(), 1)
        while True:
            order = np.argpartition(distances, most)[:most] if most < len(distances) else np.arange(len(distances))
            forms, lists = np.divmod(order[np.argsort(distances[order])], max(len(held), 1))
            taken = np.searchsorted(sizes[held[lists]].cumsum(), enough) + 1
            if taken <= len(order) or len(order) == len(distances):
                return [held[lists[:taken][forms[:taken] == form]] for form in range(len(queries))]
            most = 4 * most + 1

    def nearest(
        self, queries: Floats, handicaps: Floats, count: int, selection: Selection | None
    ) -> tuple[Integers, Floats]:
        sizes = self._sizes_within(selection) if selection else self._sizes
        shape = len(queries), min(count, len(self))
        rows, scores = np.full(shape, -1), np.zeros(shape, np.float32)
        for form, lists in enumerate(self._lists_to_scan(queries, handicaps, count, sizes)):
            if len(lists):
                parameters = faiss.SearchParametersIVF(nprobe=len(lists))
                parameters.sel = selection and selection.selector
                unused = np.zeros(len(lists), np.float32)
                query, *arrays = map(faiss.swig_ptr, (queries[form], lists, unused, scores[form], rows[form]))
                self._index.search_preassigned_c(1, query, shape[1], *arrays, False, parameters)
        return rows, scores


def _blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + _ROWS_PER_BLOCK) for start in range(0, count, _ROWS_PER_BLOCK))


def _extremes(vectors: NDArray[np.float16]) -> Floats:
    """Two vectors that span each number's range, which is all that the quantiser learns."""
    parts = (vectors[block].astype(np.float32) for block in _blocks(len(vectors)))
    ends = np.concatenate([[part.min(axis=0), part.max(axis=0)] for part in parts])
    return np.stack([ends.min(axis=0), ends.max(axis=0) + 1e-6])


class Neighbourhood:
    """Nearest vectors for very many queries: each looks into a fixed number of cells, however large the collection."""

    def __init__(self, sample: Floats, count: int) -> None:
        """Make room for `count` vectors of length 1, of which `sample` are some at random."""
        cells = 1 if count <= _CELLS_SEARCHED * _CELL_SIZE else min(count // _CELL_SIZE, len(sample))
        index = faiss.index_factory(sample.shape[1], f"IVF{cells},SQfp16", _INNER_PRODUCT)
        self._index = index
        self._index.by_residual = False
        self._index.cp.min_points_per_centroid = 1
        self._index.nprobe = _CELLS_SEARCHED
        self._index.train(sample)

    @staticmethod
    def sample_size(count: int) -> int:
        return min(count, max(_CELL_SIZE, _SAMPLES_PER_CELL * count // _CELL_SIZE))

    def add(self, numbers: Integers, vectors: Floats) -> None:
        self._index.add_with_ids(vectors, numbers)

    def nearest(self, queries: Floats, count: int) -> tuple[Integers, Floats]:
        """(queries, count) numbers and their scores, best first. Where there are too few, the number is -1."""
        scores, numbers = self._index.search(queries, count)
        return numbers, scores
