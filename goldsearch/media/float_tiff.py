"""TIFF files in floating point, as HDR tools write them. Pillow has no mode for most, so OpenCV reads the pixels."""

import struct
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import TiffImagePlugin as tiff

from goldsearch.errors import DecodeError

_WHOLE, _FLOAT = 1, 3
_NO_PREDICTOR, _FLOAT_PREDICTOR = 1, 3
_ORIENTATION = 0x112
_UNSUPPORTED = "a floating-point TIFF file that is damaged, or whose layout is not supported"


class Tiff:
    """The first picture of a TIFF file."""

    def __init__(self, file: BinaryIO) -> None:
        file.seek(0)
        self.tags = tiff.ImageFileDirectory_v2(file.read(8))
        self._file, self._directory = file, self.tags.next
        self._order = "<" if self.tags.prefix == tiff.II else ">"
        file.seek(self._directory)
        self.tags.load(file)

    @property
    def has_floats(self) -> bool:
        return _FLOAT in self.tags.get(tiff.SAMPLEFORMAT, ())

    @property
    def size(self) -> tuple[int, int]:
        return self.tags[tiff.IMAGEWIDTH], self.tags[tiff.IMAGELENGTH]

    def floats(self) -> NDArray[Any]:
        """(height, width, channels)"""
        channels = self.tags.get(tiff.SAMPLESPERPIXEL, 1)
        if channels > 1 and self.tags.get(tiff.PLANAR_CONFIGURATION, 1) != 1:  # OpenCV would return noise
            raise DecodeError("a floating-point TIFF file with a plane for each channel; save it interleaved")
        self._file.seek(0)
        data = bytearray(self._file.read())
        if 16 not in self.tags[tiff.BITSPERSAMPLE]:
            return _decoded(data)
        # OpenCV refuses 16-bit floats, but hands over their bits if it takes them for whole numbers.
        self._overwrite(data, tiff.SAMPLEFORMAT, _WHOLE)
        is_predicted = self.tags.get(tiff.PREDICTOR) == _FLOAT_PREDICTOR
        if is_predicted:
            self._overwrite(data, tiff.PREDICTOR, _NO_PREDICTOR)
        bits = _decoded(data)
        if bits.shape[2] != channels:
            raise DecodeError(_UNSUPPORTED)
        return self._without_predictor(bits) if is_predicted else bits.view(np.float16)

    def _overwrite(self, data: bytearray, tag: int, value: int) -> None:
        """Set all the 16-bit values of a tag."""
        (entries,) = struct.unpack_from(f"{self._order}H", data, self._directory)
        for entry in range(self._directory + 2, self._directory + 2 + 12 * entries, 12):
            found, _, count, offset = struct.unpack_from(f"{self._order}HHII", data, entry)
            if found == tag:
                np.frombuffer(data, f"{self._order}u2", count, entry + 8 if count <= 2 else offset)[:] = value

    def _without_predictor(self, stored: NDArray[Any]) -> NDArray[Any]:
        """Each row holds its high bytes and then its low ones, as differences from the pixel before."""
        height, width, channels = stored.shape
        if tiff.TILEWIDTH in self.tags or self.tags.get(_ORIENTATION, 1) != 1:  # then these are not the stored rows
            raise DecodeError(_UNSUPPORTED)
        differences = stored.astype(f"{self._order}u2", copy=False).view(np.uint8).reshape(height, -1, channels)
        halves = differences.cumsum(axis=1, dtype=np.uint8).reshape(height, 2, width, channels)
        return np.stack([halves[:, 0], halves[:, 1]], axis=-1).view(">f2")[..., 0]


def _decoded(data: bytearray) -> NDArray[Any]:
    array = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if array is None:
        raise DecodeError(_UNSUPPORTED)
    array = np.atleast_3d(array)
    if array.shape[2] >= 3:
        array[:, :, :3] = array[:, :, 2::-1].copy()  # from OpenCV's BGR
    return array
