"""Read the pictures of a folder without adding them to the index."""

import logging

from goldsearch.duplicates.judge import Item
from goldsearch.errors import ImageError
from goldsearch.indexing.pipeline import Pipeline
from goldsearch.indexing.workers import WorkerPool
from goldsearch.media.walk import pictures_in
from goldsearch.search.originals import Place
from goldsearch.store.records import Description, pack_vector
from goldsearch.store.store import Store

_log = logging.getLogger("goldsearch")


def visitors_in(
    store: Store, top: str, workers: int | None
) -> tuple[dict[bytes, Item], dict[bytes, bytes], dict[bytes, Description]]:
    """The folder's contents, the packed vector of each that is a picture, and the videos that the store lacks."""
    paths = pictures_in(top, with_unreadable=True)
    items: dict[bytes, Item] = {}
    vectors, videos = {}, {}
    with Pipeline[str](store, WorkerPool(store.recipe, workers)) as pipeline:
        for batch in pipeline.batches((path, path) for path in paths):
            for path, reading in batch:
                if isinstance(reading, ImageError):
                    _log.warning(f"Skipped {path}: {reading}")
                    continue
                stamp, digest, description = reading
                with store.reading() as snapshot:
                    content = description.content if description else snapshot.content(digest)
                    stored = [pack_vector(vector) for vector in snapshot.vectors(snapshot.rows_of(digest)[:1])[1]]
                if content and (description or stored):
                    items.setdefault(digest, Item(content, [])).places.append(Place(path, stamp))
                    if content.kind == "image":
                        vectors[digest] = description.rows[0].vector if description else stored[0]
                    elif description:
                        videos[digest] = description
    return items, vectors, videos
