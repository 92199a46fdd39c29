"""DINOv2-small's patch tokens as local descriptors, and its class token as a global feature."""

import math
import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from goldsearch.arrays import Floats, Pixels
from goldsearch.descriptors.dense import DenseRootSift
from goldsearch.descriptors.local import LocalDescriptors
from goldsearch.descriptors.neural import network
from goldsearch.descriptors.neural.shape import PATCH, WIDTH
from goldsearch.descriptors.neural.weights import PUBLISHED
from goldsearch.descriptors.resize import resized
from goldsearch.encoders.gold import Gold
from goldsearch.encoders.normalise import l2_normalised
from goldsearch.parameters import require, require_within
from goldsearch.symmetry import Orientation, SignedPermutation

_WIDEST_ASPECT = 16
_SIZES = [size for size in range(16, WIDTH + 1) if WIDTH % size == 0]
# The first region of the photo recipe's vector, which has the colour and fine texture that the network overlooks.
_PHOTO_SOURCE, _PHOTO_ENCODER = DenseRootSift(), Gold(levels=((1, 1),), level_weights=(1.0,))


@dataclass(frozen=True)
class Dinov2:
    kind: ClassVar[str] = "dinov2"
    has_rough_maps: ClassVar[bool] = True
    rounding_distance: ClassVar[float] = 0.2
    """A difference in a float's last bit changes some 8-bit codes, and those change more in each further block."""
    damping: ClassVar[float] = 0.15
    """Its strongest directions are kinds of thing, which is what it is searched for."""

    weights: str = PUBLISHED
    """The SHA-256 of the safetensors file."""
    quantised: bool = True
    patches: int = 256
    """Every picture is scaled to about this many patches, keeping its shape."""
    size: int = 96
    """A token's numbers are summed in groups to leave this many: an orthogonal projection that needs no fit."""
    class_weight: float = 0.7
    """The class token's length in the vector, where the pooled patch tokens have length 1."""
    photo_weight: float = 0.7
    """The same for the picture's GOLD vector of dense RootSIFT and colour."""

    def __post_init__(self) -> None:
        require(bool(re.fullmatch("[0-9a-f]{64}", self.weights)), "weights", "a SHA-256: 64 of 0 to 9 and a to f")
        require_within(self, "patches", 16, 1369)
        require(self.size in _SIZES, "size", f"one of {', '.join(map(str, _SIZES))}")
        require_within(self, "class_weight", 0, 100)
        require_within(self, "photo_weight", 0, 100)

    @property
    def global_size(self) -> int:
        return WIDTH * bool(self.class_weight) + _PHOTO_ENCODER.size(_PHOTO_SOURCE.size) * bool(self.photo_weight)

    def check_installed(self) -> None:
        """Download and build what is lacking, so that workers find it ready."""
        network.prepared_graph(self.weights, quantised=self.quantised)

    def _grid(self, width: int, height: int) -> tuple[int, int]:
        aspect = min(max(width / height, 1 / _WIDEST_ASPECT), _WIDEST_ASPECT)
        return round(math.sqrt(self.patches * aspect)), round(math.sqrt(self.patches / aspect))

    def working_size(self, width: int, height: int) -> tuple[int, int]:
        columns, rows = self._grid(width, height)
        least_width, least_height = _PHOTO_SOURCE.working_size(width, height)
        return max(columns * PATCH, least_width), max(rows * PATCH, least_height)

    def extract(self, pixels: Pixels) -> LocalDescriptors:
        columns, rows = self._grid(pixels.shape[1], pixels.shape[0])
        scaled = resized(pixels, columns * PATCH, rows * PATCH)
        tokens = l2_normalised(network.tokens_of(scaled, self.weights, quantised=self.quantised))
        # This gives the numbers a mean square of about 1, whatever their count.
        values = tokens[1:].reshape(columns * rows, -1, self.size).sum(axis=1) * np.float32(math.sqrt(self.size))
        positions = (np.indices((rows, columns))[::-1].reshape(2, -1).T + 0.5) / (columns, rows)
        return LocalDescriptors(values, positions.astype(np.float32), self._global_feature(tokens[0], pixels))

    def _global_feature(self, class_token: Floats, pixels: Pixels) -> Floats | None:
        parts = [class_token * np.float32(self.class_weight)] if self.class_weight else []
        if self.photo_weight:
            photo = _PHOTO_ENCODER.finish(_PHOTO_ENCODER.accumulate(_PHOTO_SOURCE.extract(pixels)))
            parts.append(photo * np.float32(self.photo_weight))
        return np.concatenate(parts) if parts else None

    def reorientation(self, orientation: Orientation) -> SignedPermutation:
        """A rough map: the tokens of a mirrored picture are nearly the same, and those of a turned one less so."""
        return SignedPermutation.identity(self.size)

    def global_reorientation(self, orientation: Orientation) -> SignedPermutation:
        maps = [SignedPermutation.identity(WIDTH * bool(self.class_weight))]
        photo = _PHOTO_ENCODER.reorientation(orientation, _PHOTO_SOURCE.reorientation(orientation))
        return SignedPermutation.joined(*maps, *([photo] if photo and self.photo_weight else []))
