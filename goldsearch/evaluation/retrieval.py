"""Score retrieval. Every item is ranked for every query, so that no shortlist affects the result."""

from collections.abc import Callable, Iterator

import numpy as np

from goldsearch.arrays import Floats, Integers
from goldsearch.encoders.normalise import l2_normalised
from goldsearch.evaluation.datasets import Query, Retrieval
from goldsearch.evaluation.metrics import ranked_average_precision
from goldsearch.recipes import DAMPING
from goldsearch.search.pca import fit_pca, sample_rows

_BLOCK_NUMBERS = 20_000_000
_UKBENCH_VIEWS = 4


def retrieval_scores(dataset: Retrieval, vectors: Floats, metric: str, damping: float = DAMPING) -> dict[str, float]:
    """`metric` is `cosine`, `l2`, or `goldsearch` for cosines in the damped space of a search."""
    searched, precisions, tops = np.array(dataset.searched), [], []
    space = _space(vectors, searched, metric, damping)
    for query, scores in _scored(dataset.queries, vectors, space, is_l2=metric == "l2"):
        candidates = searched if query.among is None else np.array(query.among)
        is_relevant = np.isin(candidates, query.relevant)
        # A tie counts against the query, so that the order of the files cannot help.
        order = np.lexsort((is_relevant, -scores[candidates]))
        ranking = is_relevant[order][~np.isin(candidates[order], query.ignored)]
        precisions.append(ranked_average_precision(ranking, trapezoids=dataset.trapezoids))
        tops.append(1 + ranking[: _UKBENCH_VIEWS - 1].sum())
    return {"mAP": 100 * float(np.mean(precisions))} | ({"top 4": float(np.mean(tops))} if dataset.top_four else {})


def _space(vectors: Floats, searched: Integers, metric: str, damping: float) -> Callable[[Floats], Floats]:
    if metric != "goldsearch":
        return np.asarray if metric == "l2" else l2_normalised
    size = vectors.shape[1]
    sample = np.random.default_rng(0).permutation(searched)[: sample_rows(size)]
    pca = fit_pca(
        lambda: (l2_normalised(vectors[sample[block]]) for block in _blocks(len(sample), size)),
        len(sample),
        size,
        population=len(searched),
        damping=damping,
    )
    return lambda block: pca.whitened(l2_normalised(block))


def _blocks(count: int, size: int) -> list[slice]:
    step = max(_BLOCK_NUMBERS // size, 1)
    return [slice(start, start + step) for start in range(0, count, step)]


def _scored(
    queries: list[Query], vectors: Floats, mapped: Callable[[Floats], Floats], *, is_l2: bool
) -> Iterator[tuple[Query, Floats]]:
    for some in (queries[block] for block in _blocks(len(queries), max(vectors.shape))):
        probes, scores = mapped(vectors[[query.item for query in some]]), []
        for block in map(mapped, (vectors[block] for block in _blocks(*vectors.shape))):
            scores.append(probes @ block.T - is_l2 * np.vecdot(block, block) / 2)
        yield from zip(some, np.concatenate(scores, axis=1), strict=True)
