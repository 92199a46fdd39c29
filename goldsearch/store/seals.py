"""A seal is a modification time that marks a file as verified. Any later write undoes it."""

_EARLIEST = 1_000_000_000


def seal_for(number: int) -> int:
    """The time, in seconds, for the file that this number stands for."""
    return _EARLIEST + 2 * (number % (1 << 28))  # some file systems keep only even seconds
