"""How work shares the threads."""

from threading import Barrier, get_ident

import pytest

from eqcell.compute import in_parallel, thread_count, using_threads


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_nested_work_keeps_to_the_limit(threads):
    together = Barrier(threads, timeout=60)  # so that every thread that may run does

    def note_thread(_):
        together.wait()
        return get_ident(), thread_count()

    with using_threads(threads):
        found = [
            each for inner in in_parallel(lambda _: in_parallel(note_thread, range(2)), range(2)) for each in inner
        ]
    assert len({thread for thread, _ in found}) == threads
    assert {limit for _, limit in found} == {1}
