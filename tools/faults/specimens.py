"""A small sound file of each format and variant that goldsearch reads."""

from collections.abc import Callable
from pathlib import Path

import av
import numpy as np
import pillow_heif
import tifffile
from PIL import Image

from faults.world import frames, picture

_SIZE = (96, 64)
Writer = Callable[[Path, int], None]


def _still(mode: str = "RGB", *, pages: int = 1, **options: object) -> Writer:
    def write(path: Path, seed: int) -> None:
        pillow_heif.register_heif_opener()
        pictures = (picture(seed + page, _SIZE).convert("L" if mode[0] in "IF" else "RGB") for page in range(pages))
        first, *rest = (one.convert(mode) for one in pictures)
        exif = Image.Exif()
        # Pillow crashes on writing a turned AVIF animation.
        exif.update({0x112: 1 if rest else 1 + seed % 8, 0x132: "2020:01:02 03:04:05"})
        more = {"save_all": True, "append_images": rest} if rest else {}
        first.save(path, **({} if path.suffix == ".tif" else {"exif": exif.tobytes()}), **more, **options)

    return write


def _float_tiff(path: Path, seed: int) -> None:
    tifffile.imwrite(path, np.asarray(picture(seed, _SIZE), np.float32) / 255, photometric="rgb", tile=(32, 32))


def _dng(path: Path, seed: int) -> None:
    """One plane of a picture passes for a Bayer mosaic."""
    tags = [
        (50706, "B", 4, (1, 4, 0, 0)),
        (271, "s", 0, "Test"),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
    ]
    mosaic = np.asarray(picture(seed, _SIZE).convert("L"), np.uint16) * 256
    tifffile.imwrite(path, mosaic, photometric="cfa", extratags=tags)


def _video(codec: str, pixels: str = "yuv420p") -> Writer:
    def write(path: Path, seed: int) -> None:
        with av.open(path, "w") as container:
            stream = container.add_stream(codec, 6, {"x265-params": "log-level=none"} if codec == "libx265" else {})
            coder = stream.codec_context
            coder.width, coder.height, coder.pix_fmt = *_SIZE, pixels
            for frame in (*(av.VideoFrame.from_ndarray(np.ascontiguousarray(f)) for f in frames(seed)), None):
                container.mux(stream.encode(frame))

    return write


WRITERS: dict[str, Writer] = {
    "baseline.jpg": _still(),
    "progressive.jpg": _still(progressive=True),
    "cmyk.jpg": _still("CMYK"),
    "pair.mpo": _still(pages=2),
    "alpha.png": _still("RGBA"),
    "palette.png": _still("P", transparency=0),
    "deep.png": _still("I;16"),
    "animated.png": _still(pages=2),
    "lossy.webp": _still(),
    "lossless.webp": _still("RGBA", lossless=True),
    "animated.webp": _still(pages=2),
    "alpha.avif": _still("RGBA", speed=10),
    "animated.avif": _still(pages=2, speed=10),
    "still.heic": _still(),
    "alpha.heic": _still("RGBA"),
    "plain.tif": _still(pages=2),
    "lzw.tif": _still(compression="tiff_lzw"),
    "jpeg.tif": _still(compression="jpeg"),
    "fax.tif": _still("1", compression="group4"),
    "grey-float.tif": _still("F"),
    "colour-float.tif": _float_tiff,
    "animated.gif": _still(pages=2),
    "colour.bmp": _still(),
    "palette.bmp": _still("P"),
    "colour.ppm": _still(),
    "float.pfm": _still("F"),
    "mosaic.dng": _dng,
    "h264.mp4": _video("libx264"),
    "hevc.mov": _video("libx265"),
    "h264.mkv": _video("libx264"),
    "vp9.webm": _video("libvpx-vp9"),
    "mjpeg.avi": _video("mjpeg", "yuvj420p"),
}
