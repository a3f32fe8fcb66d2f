"""Run independent pieces of work on a few threads."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from nnstudio.progress import Progress

T = TypeVar("T")
R = TypeVar("R")
_MAX_THREADS = 8  # each holds a sample's live tensors


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(_MAX_THREADS, cores)


def in_order(work: Callable[[T], R], items: Sequence[T], stage: str, progress: Progress) -> Iterator[R]:
    """Results come in the order of `items`, so sums do not depend on the thread count, and few wait in memory."""
    threads = thread_count()
    pool = ThreadPoolExecutor(threads)
    try:
        pending: deque[Future[R]] = deque(pool.submit(work, item) for item in items[: 2 * threads])
        for index in range(len(items)):
            progress.report(stage, index / len(items))
            result = pending.popleft().result()
            pending.extend(pool.submit(work, item) for item in items[index + 2 * threads :][:1])
            yield result
    finally:
        pool.shutdown(cancel_futures=True)
