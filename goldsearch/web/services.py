"""What the routes share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated

from anyio import CapacityLimiter
from fastapi import Depends, Request
from pydantic import StringConstraints

from goldsearch.collection import Collection
from goldsearch.indexing.workers import usable_cores
from goldsearch.media.fingerprint import DIGEST_BYTES
from goldsearch.previews.catalogue import Catalogue, Entry
from goldsearch.previews.listing import Listing
from goldsearch.search.hits import Hit, Outline
from goldsearch.store.cache import Cache
from goldsearch.web import training
from goldsearch.web.apart import Apart
from goldsearch.web.duplicate_scans import Scans
from goldsearch.web.uploads import Uploads

Id = Annotated[str, StringConstraints(pattern=f"^[0-9a-f]{{{2 * DIGEST_BYTES}}}$")]
MOST_HITS = 1000
LONGEST_VIDEO_SECONDS = 1e7


@dataclass(frozen=True)
class Stretch:
    """In seconds."""

    query_start: float
    query_end: float
    start: float
    end: float


@dataclass(frozen=True)
class Match(Entry):
    """A file that was found. `outline` is in its own pixels, and `time` is a video's matching moment in seconds.

    `overlaps` are the stretches that a video shares with a video example.
    """

    score: float
    inliers: int | None
    outline: Outline | None
    time: float | None
    overlaps: list[Stretch]


class Services:
    def __init__(self, collection: Collection, uploads: Uploads, apart: Apart) -> None:
        self.collection = collection
        self.catalogue = Catalogue(collection.directory)
        self.listing = Listing(self.catalogue)
        self.uploads, self.apart = uploads, apart
        self._inode = self.catalogue.inode()
        self.scans = Scans(collection, self.catalogue)
        # Each kind of heavy work has its own queue, so that a screenful of thumbnails does not hold up a search.
        cores = usable_cores()
        self.drawing, self.searching = CapacityLimiter(cores), CapacityLimiter(max(2, cores))

    @cached_property
    def cache(self) -> Cache:
        return Cache(self.catalogue.store.directory)

    def renewed(self) -> "Services":
        """These, or new ones if the index was deleted or made anew. What is open would go on showing the old one."""
        if self.catalogue.inode() == self._inode:
            return self
        self.scans.stop()
        return Services(Collection(self.collection.directory), self.uploads, self.apart)

    def close(self) -> None:
        self.scans.stop()
        if "cache" in vars(self):
            self.cache.__exit__()

    def matches(self, hits: Sequence[Hit]) -> list[Match]:
        return [
            Match(
                **vars(entry),
                score=hit.score,
                inliers=hit.inliers,
                outline=hit.outline,
                time=hit.time,
                overlaps=[Stretch(*overlap) for overlap in hit.overlaps],
            )
            for hit, entry in zip(hits, self.catalogue.at(hit.path for hit in hits), strict=True)
            if entry
        ]

    def prepare_concepts(self, *names: str) -> None:
        """Call this before using concepts, or a stale one would be trained in this process."""
        if names and not self.collection.concepts.are_trained(names):
            self.apart.train(partial(training.catch_up, self.collection.directory, names))

    def path_for(self, id: str) -> str:
        return self.catalogue.example_paths(bytes.fromhex(id))[0]


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services.renewed()
    request.app.state.services = services
    return services


Shared = Annotated[Services, Depends(_services)]
