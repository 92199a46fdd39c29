"""Decode a file, bytes, an array or a Pillow image into upright, reduced RGB pixels."""

import io
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, UnidentifiedImageError

from goldsearch.arrays import Pixels
from goldsearch.errors import DecodeError
from goldsearch.media.failures import explained
from goldsearch.media.fingerprint import opened, read_stream
from goldsearch.media.formats import GIANT_PIXELS, MOST_PIXELS, RAW_SUFFIXES, video_container
from goldsearch.media.picture import Picture, Sizing
from goldsearch.media.pixels import from_array, reduced_rgb, rgb_array
from goldsearch.media.raw import RawFile

ImageLike: TypeAlias = str | os.PathLike[str] | bytes | NDArray[Any] | Image.Image
GiantHook: TypeAlias = Callable[[], None] | None

# An allow-list, because some of Pillow's other plugins run programs. The first five load without the rest.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "DIB")
_ORIENTATION, _EXIF_IFD, _TAKEN, _MAKE, _SUBFILE_TYPE, _DNG_VERSION = 0x112, 0x8769, 0x9003, 0x10F, 0xFE, 0xC612
_THUMBNAIL = 1
_FLOAT_MEMORY_FACTOR = 6
_LONGEST_WEBP_SIDE = 16_384
_RAW_MAGIC = re.compile(rb"FUJIFILM|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb|.{4}ftypcrx |II\*\0.{4}CR|II.{4}HEAPCCDR", re.DOTALL)
_EXIF_TIME = re.compile(r"([12]\d\d\d)[:-](\d\d)[:-](\d\d)[ T](\d\d:\d\d:\d\d)")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow's guard is global, and refuses 200 MP phone photos. `_admit` applies goldsearch's own limit.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS)


def decode(image: ImageLike, sizing: Sizing, *, before_giant: GiantHook = None) -> Picture:
    """Decode a picture, or one frame of an animation or video, at no less than the size that `sizing` asks for.

    `before_giant` is called after the header and before the pixels of a picture that needs much memory.
    """
    if not isinstance(image, str | os.PathLike | bytes | np.ndarray | Image.Image):
        raise TypeError(f"an image is a path, bytes, a NumPy array or a PIL image, not {type(image).__name__}")
    with explained():
        if isinstance(image, bytes):
            return _decode_file(io.BytesIO(image), "", sizing, before_giant)
        if isinstance(image, str | os.PathLike):
            with opened(image) as file, explained():
                source = file if file.seekable() else io.BytesIO(read_stream(file))
                return _decode_file(source, os.path.splitext(image)[1].lower(), sizing, before_giant)
        image = from_array(image) if isinstance(image, np.ndarray) else image
        _admit(image.size)
        return _from_pillow(image, sizing)


def _decode_file(file: BinaryIO, suffix: str, sizing: Sizing, before_giant: GiantHook) -> Picture:
    header = file.read(16)
    if not header:
        raise DecodeError("the file is empty")
    if video_container(header):
        from goldsearch.media.video import still_of

        return still_of(file, None, sizing)
    if _RAW_MAGIC.match(header):
        return _from_raw(RawFile(file), None, sizing, before_giant)
    try:
        image = Image.open(file, formats=_with_heif() if header[4:8] == b"ftyp" else _FORMATS)
    except UnidentifiedImageError:
        if suffix in RAW_SUFFIXES:
            return _from_raw(RawFile(file), None, sizing, before_giant)
        if header.startswith((b"II*\0", b"MM\0*")):
            return _from_unusual_tiff(file, sizing, before_giant)
        raise
    if image.format == "TIFF" and (suffix in RAW_SUFFIXES or _has_raw_tags(image.getexif())):
        return _from_raw(RawFile(file), _exif(image)[1], sizing, before_giant)
    full_size = image.size
    _admit(full_size)
    if _overstates_its_size(image):
        raise DecodeError(f"its header is damaged: it does not hold {image.width} x {image.height} pixels")
    image.draft("RGB", sizing(*full_size))
    # A progressive JPEG keeps all its coefficients in memory, however far it is reduced.
    _announce(full_size if image.info.get("progressive") else image.size, before_giant)
    return _from_pillow(image, sizing, full_size if image.size != full_size else None)


@cache
def _with_heif() -> tuple[str, ...]:
    import pillow_heif

    pillow_heif.register_heif_opener()
    return "AVIF", "HEIF"


def _has_raw_tags(tags: Mapping[int, Any]) -> bool:
    """Most RAW formats are TIFF files, of which Pillow would decode only a tiny thumbnail."""
    return _DNG_VERSION in tags or (_MAKE in tags and tags.get(_SUBFILE_TYPE) == _THUMBNAIL)


def _admit(size: tuple[int, int]) -> None:
    if not 0 < size[0] * size[1] <= MOST_PIXELS:
        raise DecodeError(f"{size[0]} x {size[1]} pixels is outside the limits of 1 to {MOST_PIXELS:,}")


def _overstates_its_size(image: ImageFile.ImageFile) -> bool:
    """These decoders would fill the rest with black, which after one flipped bit can take gigabytes."""
    if image.format == "TIFF":
        boxes = filter(None, (tile.extents for tile in image.tile))
        return sum((right - left) * (bottom - top) for left, top, right, bottom in boxes) < image.width * image.height
    return image.format == "WEBP" and max(image.size) > _LONGEST_WEBP_SIDE


def _announce(size: tuple[int, int], before_giant: GiantHook) -> None:
    if before_giant and size[0] * size[1] > GIANT_PIXELS:
        before_giant()


def _from_unusual_tiff(file: BinaryIO, sizing: Sizing, before_giant: GiantHook) -> Picture:
    """Pillow has no mode for colour in floating point, as HDR tools write it, nor for some RAW mosaics."""
    from goldsearch.media.float_tiff import Tiff

    tiff = Tiff(file)
    if not tiff.has_floats:
        if _has_raw_tags(tiff.tags):
            return _from_raw(RawFile(file), None, sizing, before_giant)
        raise DecodeError("a TIFF file that is damaged, or whose kind of pixel is not supported")
    _admit(tiff.size)
    _announce((tiff.size[0] * _FLOAT_MEMORY_FACTOR, tiff.size[1]), before_giant)
    return _from_pillow(from_array(tiff.floats()), sizing)._replace(format="TIFF")


def _from_raw(raw: RawFile, taken: str | None, sizing: Sizing, before_giant: GiantHook) -> Picture:
    _admit(raw.size)
    image = raw.preview(sizing)
    if image is None:
        _announce(raw.size, before_giant)
        image = raw.developed()
    return Picture(*_upright(reduced_rgb(image, sizing), raw.size, raw.orientation), "RAW", taken or _exif(image)[1])


def _from_pillow(image: Image.Image, sizing: Sizing, full_size: tuple[int, int] | None = None) -> Picture:
    # Loading comes first: a PNG's EXIF may follow its pixels, and a TIFF turns itself upright as it loads.
    image.load()
    orientation, taken = _exif(image)
    upright = _upright(reduced_rgb(image, sizing), full_size or image.size, orientation)
    return Picture(*upright, image.format or "", taken, bool(getattr(image, "is_animated", False)))


def _upright(image: Image.Image, size: tuple[int, int], orientation: int) -> tuple[Pixels, int, int]:
    if orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[orientation])
    width, height = size[::-1] if orientation in (5, 6, 7, 8) else size
    return rgb_array(image), width, height


def _exif(image: Image.Image) -> tuple[int, str | None]:
    """The orientation and the capture time. Damaged metadata is no reason to refuse a picture."""
    orientation, taken = 1, None
    with suppress(Exception):
        exif = image.getexif()
        orientation = int(exif.get(_ORIENTATION, 1))
        if found := _EXIF_TIME.match(exif.get_ifd(_EXIF_IFD).get(_TAKEN, "")):
            taken = "{}-{}-{}T{}".format(*found.groups())
    return orientation, taken
