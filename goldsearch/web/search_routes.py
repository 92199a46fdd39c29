"""Search by example."""

from math import ceil
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from goldsearch.arrays import Pixels
from goldsearch.media.decode import ImageLike
from goldsearch.previews.catalogue import Entry
from goldsearch.previews.thumbnails import LARGE, fitting, pixels_of
from goldsearch.search.originals import Box, portion
from goldsearch.web.replies import Reply
from goldsearch.web.services import LONGEST_VIDEO_SECONDS, MOST_HITS, Id, Match, Services, Shared

router = APIRouter(tags=["search"])

_MOST_EXAMPLES = 200


class Search(BaseModel, extra="forbid"):
    like: list[Id] = Field(min_length=1, max_length=_MOST_EXAMPLES, description="The examples, taken together.")
    unlike: list[Id] = Field([], max_length=_MOST_EXAMPLES, description="Negative examples.")
    box: str | None = Field(
        None, pattern=r"^([0-9]{1,6},){2}[1-9][0-9]{0,5},[1-9][0-9]{0,5}$", description="X,Y,W,H in the first example."
    )
    time: float | None = Field(
        None,
        ge=0,
        le=LONGEST_VIDEO_SECONDS,
        description="If the first example is a video, the frame to use while it is online.",
    )
    verify: bool = Field(False, description="Check the best hits by their keypoints, and outline the match.")
    concept: list[str] = Field([], description="Only pictures that show these concepts.")
    top: int = Field(10, ge=1, le=MOST_HITS)


@router.get("/search", response_model=list[Match])
async def search(services: Shared, asked: Annotated[Search, Query()]) -> Reply:
    """The files most like the examples, best first."""
    return Reply(await to_thread.run_sync(_answer, services, asked, limiter=services.searching))


def _answer(services: Services, asked: Search) -> list[Match]:
    first, *others = (_example(services, id) for id in asked.like)
    box = _box(asked.box) if asked.box else None
    if asked.time is not None and not isinstance(first, bytes):
        entry = services.catalogue.entry(bytes.fromhex(asked.like[0]))
        if entry.kind == "video" and not entry.offline:
            first, box = _frame(services, entry, asked.time, box)
    if box and others:
        # `Collection.search` would cut the box from every example.
        first, box = portion(first, box, fitting(LARGE))[0], None
    unlike = [_example(services, id) for id in asked.unlike]
    services.prepare_concepts(*asked.concept)
    hits = services.collection.search(
        first, *others, unlike=unlike, box=box, verify=asked.verify, concept=asked.concept, top=asked.top
    )
    return services.matches(hits)


def _example(services: Services, id: str) -> ImageLike:
    upload = services.uploads.get(id)
    return upload.data if upload else services.path_for(id)


def _frame(services: Services, video: Entry, time: float, box: Box | None) -> tuple[Pixels, Box | None]:
    """One frame, and the box in the pixels that it was decoded to."""
    pixels = pixels_of(services.catalogue, bytes.fromhex(video.id), LARGE, time, services.apart.decode)
    if box is None:
        return pixels, None
    across, down = pixels.shape[1] / video.width, pixels.shape[0] / video.height
    return pixels, (int(box[0] * across), int(box[1] * down), ceil(box[2] * across), ceil(box[3] * down))


def _box(text: str) -> Box:
    left, top, width, height = map(int, text.split(","))
    return left, top, width, height
