"""A served collection with awkward names, for the tests of the API and of the page."""

import os
import shutil
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import httpx
from support import picture, write_pictures

from goldsearch import Collection
from goldsearch.media.fingerprint import fingerprint

sys.path.append(str(Path(__file__).parents[1] / "tools"))
from browser import CHROMIUM, chromium, serving

__all__ = ["CHROMIUM", "chromium", "serving"]

MARKUP = "<img src=x onerror=alert(1)>&\"'"
AWKWARD_NAME = MARKUP + os.fsdecode(b"\n\x1b[31m\xff.jpg")
AWKWARD_SPELLED = MARKUP + r"\x0a\x1b[31m\xff.jpg"
SIZE = (480, 360)
PLACED = (400, 200, 320, 240)
"""Where 0.jpg lies in poster.jpg."""


def id_of(path):
    return fingerprint(str(path))[1].hex()


def write_video(path, seeds, seconds_each=2):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libvpx", rate=4, width=320, height=240, bit_rate=1_000_000)
        for seed in seeds:
            for _ in range(4 * seconds_each):
                container.mux(stream.encode(av.VideoFrame.from_image(picture(seed, (320, 240)))))
        container.mux(stream.encode())


def write_album(folder):
    """0.jpg to 19.jpg, a twin of 1, a small copy of 2, a poster that holds 0, an awkward name and a broken file."""
    write_pictures(folder, range(20), size=SIZE)
    shutil.copy(folder / "1.jpg", folder / "=twin.jpg")
    picture(2, (360, 270)).save(folder / "small.jpg", quality=80)
    poster = picture(50, (800, 600))
    poster.paste(picture(0, PLACED[2:]), PLACED[:2])
    poster.save(folder / "poster.jpg", quality=92)
    picture(51).save(folder / AWKWARD_NAME, "JPEG")
    (folder / "<b>broken.jpg").write_bytes(b"not a picture")


@dataclass
class Site:
    photos: Path
    collection: Collection
    url: str
    client: httpx.Client

    def id(self, name):
        return id_of(self.photos / name)

    def get(self, path, **fields):
        response = self.client.get(f"/api/{path}", params=fields)
        assert response.status_code == 200, response.text
        return response.json()

    def index(self, *paths):
        self.collection.index(*paths or [self.photos], workers=1)


@contextmanager
def site_in(folder):
    with Collection(folder / "index") as collection, serving(collection.directory) as served:
        address, bearer = served.url.partition("?")[0], {"authorization": f"Bearer {served.token}"}
        with httpx.Client(base_url=address, headers=bearer, timeout=60, trust_env=False) as client:
            yield Site(folder / "photos", collection, served.url, client)
