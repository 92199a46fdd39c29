"""Pictures that were sent to search with. They stay in memory, so that such a search has an address like any other."""

import io
import threading
from collections import OrderedDict
from typing import NamedTuple

from goldsearch.media.decode import decode
from goldsearch.media.fingerprint import digest_of
from goldsearch.media.formats import video_container
from goldsearch.previews.catalogue import Entry
from goldsearch.previews.thumbnails import SMALL, fitting

_MOST_BYTES = 256 << 20
_MOST_UPLOADS = 1000


class Upload(NamedTuple):
    entry: Entry
    data: bytes


def examined(data: bytes) -> Entry:
    """Decode all that a search with it will, so that a file that crashes a decoder does so here."""
    picture = decode(data, fitting(SMALL))
    if video_container(data[:16]):
        from goldsearch.media.video import open_video

        with open_video(io.BytesIO(data), fitting(SMALL)) as video:
            for _ in video.samples(lambda: None):
                pass
    shape = picture.width, picture.height, picture.format
    return Entry(digest_of(data).hex(), "", "image", *shape, len(data), picture.taken, offline=False)


class Uploads:
    """Those that have gone unused for longest make room. Safe to share between threads."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, Upload] = OrderedDict()
        self._changing = threading.Lock()

    def add(self, upload: Upload) -> None:
        with self._changing:
            self._kept[upload.entry.id] = upload
            self._kept.move_to_end(upload.entry.id)
            while len(self._kept) > _MOST_UPLOADS or sum(len(kept.data) for kept in self._kept.values()) > _MOST_BYTES:
                self._kept.popitem(last=False)

    def get(self, id: str) -> Upload | None:
        with self._changing:
            if id in self._kept:
                self._kept.move_to_end(id)
            return self._kept.get(id)
