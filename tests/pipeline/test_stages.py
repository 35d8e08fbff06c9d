import threading

import pytest

from stream_nb.pipeline.stages import run_stages


def test_order_is_kept_and_reading_stays_close_to_finishing():
    finished = []

    def items():
        for number in range(500):
            assert number - len(finished) <= 4
            yield number

    run_stages(items(), repr, lambda number: -number, finished.append)
    assert finished == [-number for number in range(500)]


def test_an_item_is_finished_while_the_next_is_awaited():
    done = threading.Event()

    def items():
        yield 1
        assert done.wait(30)

    run_stages(items(), repr, str, lambda _: done.set())


def test_what_was_read_before_an_interrupt_is_finished():
    finished = []

    def items():
        yield from range(3)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_stages(items(), repr, str, finished.append)
    assert finished == ["0", "1", "2"]


def test_nothing_passes_a_stage_that_failed():
    worked, finished = [], []

    def work(number):
        worked.append(number)
        return 1 / (number - 2)

    with pytest.raises(ZeroDivisionError):
        run_stages(range(100), repr, work, finished.append)
    assert (worked, finished) == ([0, 1, 2], [-0.5, -1])


def test_nothing_is_worked_on_after_an_item_that_could_not_be_prepared():
    worked = []
    with pytest.raises(ZeroDivisionError):
        run_stages(range(100), lambda number: 1 / (number - 2), worked.append, repr)
    assert worked == [0, 1]


def test_the_next_item_is_prepared_while_one_is_worked_on():
    prepared, waited = [threading.Event(), threading.Event()], []
    run_stages(
        range(2), lambda at: prepared[at].set(), lambda _: prepared[1].wait(30), waited.append
    )
    assert waited == [True, True]
