"""Any mode, depth or layout of pixels, to 8-bit RGB as a viewer would show it."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from goldsearch.arrays import Pixels
from goldsearch.errors import DecodeError
from goldsearch.media.picture import Sizing

_DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_WHOLE_WHITES = (255, 4095, 65535)
_FLOAT_WHITES = (1, 255, 65535)
_FLOAT_OVERSHOOT = 0.25  # filters leave floats a little outside their range


def from_array(array: NDArray[Any]) -> Image.Image:
    """Take (height, width), or (height, width, channels) with grey, grey and alpha, RGB or RGBA."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)) or not array.size:
        raise DecodeError(f"an image array has the shape (height, width) or (height, width, 1 to 4), not {array.shape}")
    if array.dtype.kind not in "buif":
        raise DecodeError(f"an image array holds real numbers, not {array.dtype}")
    return Image.fromarray(_eight_bits(array))


def _eight_bits(array: NDArray[Any]) -> Pixels:
    """Scale by the first usual range that holds the values; stretch those that fit none."""
    if array.dtype == np.uint8:
        return array
    values = array.astype(np.float32)
    finite = np.isfinite(values)
    black, white = (float(values[finite].min()), float(values[finite].max())) if finite.any() else (0.0, 0.0)
    whites = (1,) if array.dtype.kind == "b" else _FLOAT_WHITES if array.dtype.kind == "f" else _WHOLE_WHITES
    slack = _FLOAT_OVERSHOOT if array.dtype.kind == "f" else 0
    black, white = next(((0, w) for w in whites if black >= -slack * w and white <= (1 + slack) * w), (black, white))
    np.nan_to_num(values, copy=False, nan=black, posinf=white, neginf=black)
    scale = 255 / ((white - black) or 1)
    values *= scale
    values += 0.5 - black * scale
    return np.clip(values, 0, 255, out=values).astype(np.uint8)


def reduced_rgb(image: Image.Image, sizing: Sizing) -> Image.Image:
    """Reduce by whole factors as far as `sizing` allows, flatten any transparency, and convert to RGB."""
    if image.mode in _DEEP_MODES:
        image = from_array(np.asarray(image))
    elif image.has_transparency_data and image.mode not in ("RGBA", "LA"):
        image = image.convert("LA" if image.mode in ("L", "La") else "RGBA")
    elif image.mode in ("1", "P"):
        image = image.convert("L" if image.mode == "1" else "RGB")
    least_width, least_height = sizing(*image.size)
    factors = max(1, image.width // least_width), max(1, image.height // least_height)
    if factors != (1, 1):
        image = image.reduce(factors)
    if image.mode in ("RGBA", "LA"):
        return _flattened(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def rgb_array(image: Image.Image) -> Pixels:
    """Pillow keeps four bytes for each RGB pixel, and OpenCV drops the fourth faster than Pillow does."""
    padded = np.frombuffer(image.tobytes("raw", "RGBX"), np.uint8).reshape(image.height, image.width, 4)
    return np.asarray(cv2.cvtColor(padded, cv2.COLOR_RGBA2RGB))


def _flattened(image: Image.Image) -> Image.Image:
    """Lay it on white, or on black where white would hide all of it."""
    image = image.convert("RGBA")
    on_white, on_black = (
        Image.alpha_composite(Image.new("RGBA", image.size, ground), image).convert("RGB")
        for ground in ("white", "black")
    )
    return on_black if np.asarray(on_white).min() >= 250 else on_white
