"""List pictures, look at them, and upload one to search with. No route takes a path."""

import os
from contextlib import suppress
from functools import partial
from typing import Annotated, Literal

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse

from goldsearch.errors import StoreError
from goldsearch.media.fingerprint import opened
from goldsearch.previews.catalogue import Entry, UnknownPictureError
from goldsearch.previews.listing import Page
from goldsearch.previews.thumbnails import LARGE, SMALL, thumbnail, thumbnail_of
from goldsearch.web.replies import Reply
from goldsearch.web.services import LONGEST_VIDEO_SECONDS, MOST_HITS, Id, Shared
from goldsearch.web.uploads import Upload, examined

router = APIRouter(tags=["pictures"])

_BINARY = {"schema": {"type": "string", "format": "binary"}}
# Anything else is a download, so that no file can be taken for a page of this site.
_SHOWN_TYPES = {
    **{f".{name}": f"image/{name}" for name in ("jpeg", "png", "gif", "webp", "avif", "bmp")},
    **{f".{name}": "video/mp4" for name in ("mp4", "m4v", "mov")},
    ".jpg": "image/jpeg",
    ".webm": "video/webm",
    ".mkv": "video/webm",
}


@router.get("/pictures", response_model=Page)
def list_pictures(
    services: Shared, offset: Annotated[int, Query(ge=0)] = 0, limit: Annotated[int, Query(ge=1, le=MOST_HITS)] = 100
) -> Reply:
    """A page of all files, the most recently modified first."""
    return Reply(services.listing.page(offset, limit))


@router.get("/pictures/{id}", response_model=Entry)
def get_picture(services: Shared, id: Id) -> Reply:
    """What is known of an indexed or uploaded picture."""
    if upload := services.uploads.get(id):
        with suppress(UnknownPictureError, StoreError):
            return Reply(services.catalogue.entry(bytes.fromhex(id)))
        return Reply(upload.entry)
    return Reply(services.catalogue.entry(bytes.fromhex(id)))


@router.get("/pictures/{id}/thumbnail", response_class=Response, responses={200: {"content": {"image/jpeg": _BINARY}}})
async def get_thumbnail(
    services: Shared,
    id: Id,
    size: Literal["small", "large"] = "small",
    time: Annotated[float | None, Query(ge=0, le=LONGEST_VIDEO_SECONDS)] = None,
) -> Response:
    """An upright JPEG. For a video, `time` picks the frame."""
    side = SMALL if size == "small" else LARGE

    def draw() -> bytes:
        if upload := services.uploads.get(id):
            return services.apart.decode(partial(thumbnail_of, upload.data, side))
        return thumbnail(services.catalogue, services.cache, bytes.fromhex(id), side, time, services.apart.decode)

    jpeg = await to_thread.run_sync(draw, limiter=services.drawing)
    return Response(jpeg, media_type="image/jpeg", headers={"cache-control": "private, max-age=86400, immutable"})


@router.get("/pictures/{id}/file", response_class=Response, responses={200: {"content": {"*/*": _BINARY}}})
def get_file(services: Shared, id: Id) -> Response:
    """The indexed file itself, whole or by `Range`."""
    path = services.catalogue.readable_path(bytes.fromhex(id))
    with opened(path) as file:
        status = os.fstat(file.fileno())
    shown_type = _SHOWN_TYPES.get(os.path.splitext(path)[1].lower())
    return FileResponse(
        path,
        media_type=shown_type or "application/octet-stream",
        filename=os.fsencode(os.path.basename(path)).decode(errors="replace"),
        content_disposition_type="inline" if shown_type else "attachment",
        stat_result=status,
    )


@router.post("/uploads", response_model=Entry, openapi_extra={"requestBody": {"content": {"image/*": _BINARY}}})
async def upload_picture(services: Shared, request: Request) -> Reply:
    """Send a picture's bytes as the body, and get an id to search with. It is not added to the index."""
    data = await request.body()
    entry = await to_thread.run_sync(services.apart.decode, partial(examined, data), limiter=services.drawing)
    services.uploads.add(Upload(entry, data))
    return Reply(entry)
