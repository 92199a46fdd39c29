"""What a file's header tells beyond the pixels: how they were compressed, and what else the file holds."""

import io
import re
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, JpegImagePlugin

from goldsearch.arrays import Pixels
from goldsearch.media.failures import explained
from goldsearch.media.fingerprint import opened

_OTHER_LOSSY_FORMATS = ("WEBP", "AVIF", "HEIF")
_THEIR_USUAL_QUALITY = 50
_NOTES = re.compile(rb"dc:(subject|title|description)|xmp:(Rating|Label)|mwg-rs:Regions")
_MOTION = re.compile(rb"MotionPhoto|MicroVideo")
_PNG_TEXTS = ("parameters", "prompt", "workflow", "Title", "Description", "Comment")
_IPTC = 0x404


class Packaging(NamedTuple):
    jpeg_options: dict[str, Any] | None
    """How to save a JPEG that is as coarse. None if nothing was lost."""
    holdings: frozenset[str]

    def compressed(self, pixels: Pixels) -> Pixels:
        """What would become of these pixels in such a file."""
        if self.jpeg_options is None:
            return pixels
        Image.fromarray(pixels).save(stream := io.BytesIO(), "JPEG", **self.jpeg_options)
        return np.asarray(Image.open(stream, formats=["JPEG"]))


def packaging_of(path: str, format: str) -> Packaging:
    """For a file that was decoded as that format."""
    with opened(path) as file, explained():
        image = Image.open(file, formats=["JPEG" if format == "MPO" else format])
        return Packaging(_jpeg_options(image), frozenset(name for name, held in _holdings(image).items() if held))


def _jpeg_options(image: Image.Image) -> dict[str, Any] | None:
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        return {"qtables": list(image.quantization.values()), "subsampling": JpegImagePlugin.get_sampling(image)}
    return {"quality": _THEIR_USUAL_QUALITY} if image.format in _OTHER_LOSSY_FORMATS else None


def _holdings(image: ImageFile.ImageFile) -> dict[str, object]:
    is_deep_png = image.format == "PNG" and ";16" in str(image.tile[0].args)  # first, since loading clears the tiles
    exif, info = image.getexif(), image.info
    bits = np.max(exif.get(ExifTags.Base.BitsPerSample, info.get("bit_depth", 8)))
    xmp = info.get("xmp") or b""
    xmp = xmp.encode() if isinstance(xmp, str) else xmp
    has_notes = _NOTES.search(xmp) or _IPTC in info.get("photoshop", ()) or any(map(info.get, _PNG_TEXTS))
    return {
        "transparency": image.has_transparency_data,
        "more than 8 bits a colour": is_deep_png or bits > 8 or image.mode[0] in "IF",
        "a location": ExifTags.GPS.GPSLatitude in exif.get_ifd(ExifTags.IFD.GPSInfo),
        "keywords, a description or a rating": has_notes,
        "a film": _MOTION.search(xmp),
    }
