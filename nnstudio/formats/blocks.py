"""Cut an array into blocks that stay in the processor's cache over several NumPy passes."""

from collections.abc import Iterator

_BLOCK_ELEMENTS = 1 << 16  # three float32 blocks fit a 1 MB cache, and Python's share of the time stays small


def cache_blocks(rows: int, elements: int) -> Iterator[slice]:
    """Slices of whole rows, for an array of `elements` in all."""
    step = max(1, _BLOCK_ELEMENTS * rows // max(1, elements))
    return (slice(start, start + step) for start in range(0, rows, step))
