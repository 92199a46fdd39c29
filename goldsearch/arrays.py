"""Names for the kinds of array that cross module borders, and room for them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
"""float32 throughout; NumPy's stubs cannot follow that through arithmetic."""
Integers: TypeAlias = NDArray[np.int64]
Pixels: TypeAlias = NDArray[np.uint8]

# glibc hands each picture's arrays back to the system and faults them in again for the next, which takes a third of
# the time. It keeps blocks up to the size of the largest that it has freed (see M_MMAP_THRESHOLD in mallopt(3)).
np.empty(30 << 20, np.uint8)
