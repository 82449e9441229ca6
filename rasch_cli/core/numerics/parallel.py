"""Work on blocks of persons in threads, with results that do not depend on their number."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


def threads() -> int:
    """RASCH_THREADS, which the program sets once it has limited BLAS to one thread."""
    return int(os.environ.get("RASCH_THREADS", "1"))


@cache
def _pool(count: int, process: int) -> Any:
    """One pool for each process, since a forked child inherits no threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(count)


def ordered_map(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """Results in the order of the jobs, with few held at once. `work` must not call this again."""
    count = threads()
    if count == 1 or len(jobs) < 2:
        yield from map(work, jobs)
        return
    pool = _pool(count, os.getpid())
    waiting: deque[Any] = deque()
    for job in jobs:
        waiting.append(pool.submit(work, job))
        if len(waiting) > count:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def total(work: Callable[[Job], Any], jobs: Sequence[Job]) -> Any:
    """The sum of the arrays that the jobs give, in double precision."""
    results = ordered_map(work, jobs)
    running = next(results).astype(float)
    for result in results:
        running += result
    return running
