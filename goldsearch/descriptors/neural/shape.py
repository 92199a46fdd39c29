"""The dimensions of DINOv2-small."""

PATCH = 14
"""The side of a patch, in pixels."""
WIDTH = 384
"""Numbers in a token."""
HEADS, BLOCKS = 6, 12
PARAMETERS = 22_056_576
TRAINED_SIDE = 37
"""Its position embeddings are for a square with this many patches a side."""
