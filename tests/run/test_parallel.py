import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hiergen.parallel import parallel_map


@given(st.lists(st.lists(st.lists(st.integers(), max_size=4), max_size=4), max_size=4), st.integers(1, 5))
def test_maps_within_maps_do_each_item_once_and_keep_the_order(nested, threads):
    done = []

    def negated(own):
        if isinstance(own, list):
            return parallel_map(negated, own, threads)
        done.append(own)
        return -own

    assert negated(nested) == [[[-own for own in inner] for inner in middle] for middle in nested]
    assert sorted(done) == sorted(own for middle in nested for inner in middle for own in inner)


def test_idle_threads_help_with_an_inner_map_and_no_others_start():
    meeting = threading.Barrier(3, timeout=20)

    def met(_):
        meeting.wait()
        return threading.get_ident()

    (workers,) = parallel_map(lambda _: parallel_map(met, range(9), 1), [0], 3)
    assert len(set(workers)) == 3


def test_an_error_in_a_helping_thread_reaches_the_caller():
    meeting = threading.Barrier(2, timeout=20)

    def outer(_):
        owner = threading.get_ident()

        def inner(_):
            meeting.wait()
            if threading.get_ident() != owner:
                raise KeyError("from the helper")

        return parallel_map(inner, range(2), 1)

    with pytest.raises(KeyError, match="from the helper"):
        parallel_map(outer, [0], 2)


def test_helpers_start_nothing_new_once_their_caller_has_failed():
    meeting, has_failed, begun = threading.Barrier(2, timeout=20), threading.Event(), []

    def outer(_):
        owner = threading.get_ident()

        def inner(item):
            begun.append(item)
            if item < 2:
                meeting.wait()
            if threading.get_ident() == owner:
                raise KeyError
            has_failed.wait(20)

        with pytest.raises(KeyError):
            parallel_map(inner, range(9), 1)
        has_failed.set()

    parallel_map(outer, [0], 2)
    assert sorted(begun) == [0, 1]
