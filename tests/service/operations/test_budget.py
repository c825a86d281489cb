import threading

import pytest

from insignia.errors import Unavailable
from worker import budget


def thread_of(_):
    return threading.get_ident()


def test_outside_a_request_nothing_is_limited_or_lent():
    budget.check()
    assert budget.map(thread_of, range(3)) == [threading.get_ident()] * 3


def test_idle_cores_work_at_once_and_results_keep_their_order():
    together = threading.Barrier(3, timeout=30)

    def square(number):
        together.wait()
        return number * number

    with budget.allow(cores=3):
        for _ in range(2):  # the cores come back
            assert budget.map(square, range(3)) == [0, 1, 4]


@pytest.mark.parametrize(("idle", "threads"), [(False, None), (True, 1)])
def test_no_core_is_lent_under_load_or_past_the_bound(idle, threads):
    with budget.allow(cores=4, idle=lambda: idle):
        assert set(budget.map(thread_of, range(20), threads)) == {threading.get_ident()}


def test_nested_maps_share_the_cores():
    together = threading.Barrier(2, timeout=30)

    def outer(_):
        together.wait()
        inner = set(budget.map(thread_of, range(5)))
        together.wait()
        return inner == {threading.get_ident()}

    with budget.allow(cores=2):
        assert budget.map(outer, range(2)) == [True, True]


def test_work_stops_when_the_client_goes_or_the_deadline_passes():
    done = []
    with budget.allow(wanted=lambda: len(done) < 3), pytest.raises(Unavailable, match="nobody waits"):
        budget.map(done.append, range(100))
    assert done == [0, 1, 2]
    with budget.allow(-1, cores=2), pytest.raises(Unavailable, match="deadline"):
        budget.map(done.append, range(100))
    assert done == [0, 1, 2]


def test_a_failure_in_another_thread_reaches_the_caller():
    caller, together = threading.get_ident(), threading.Barrier(2, timeout=30)

    def fail_elsewhere(_):
        together.wait()
        if threading.get_ident() != caller:
            raise KeyError

    with budget.allow(cores=2), pytest.raises(KeyError):
        budget.map(fail_elsewhere, range(2))
