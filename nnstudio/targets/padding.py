"""Hardware works in whole blocks, so a count that does not fill its last one pays for all of it."""


def ceil_div(count: int, block: int) -> int:
    return -(-count // block)


def round_up(count: int, block: int) -> int:
    return ceil_div(count, block) * block
