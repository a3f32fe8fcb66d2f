"""Sizes past which input is refused, so that a small file cannot exhaust the machine."""

MAX_NODES = 500_000
MAX_NESTING = 24
MAX_RANK = 32
MAX_DECLARED_ELEMENTS = 2**40  # to draw and estimate
MAX_CHANNELS = 2**22  # of a tensor whose drift is scored
MAX_OUTPUT_CHANNELS = 2**20  # which are listed and chosen one by one
MAX_PICTURE_PIXELS = 2**27
MAX_TENSOR_BYTES = 2 * 2**30  # to hold in memory and run
MAX_MODEL_FILE_BYTES = 2**31 - 1  # protobuf's own limit; larger models keep their weights in a second file
MAX_TEXT_FILE_BYTES = 256 * 2**20
