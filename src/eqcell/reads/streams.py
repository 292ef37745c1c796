"""Working on a stream in threads, in order, and only a few items ahead of whoever takes them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice, repeat, takewhile
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def mapped(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """Yield the function's result for each item."""
    pool = ThreadPoolExecutor(threads)
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > threads + 2:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Yield the items, which a thread of their own makes."""
    made = mapped(partial(next, items), repeat(None), 1)
    return takewhile(lambda item: item is not None, made)


def interleaved(streams: Iterable[Iterator[Item]], width: int) -> Iterator[Item]:
    """Yield an item of each of `width` streams in turn. The next stream takes the place of one that ends."""
    unopened = iter(streams)
    turns = deque(islice(unopened, width))
    while turns:
        if (item := next(turns[0], None)) is None:
            turns.popleft()
            turns.extend(islice(unopened, 1))
        else:
            turns.rotate(-1)
            yield item
