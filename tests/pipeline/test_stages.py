import threading

import pytest

from stream_nb.pipeline.stages import run_stages


def test_order_is_kept_and_reading_stays_close_to_finishing():
    finished = []

    def items():
        for number in range(500):
            assert number - len(finished) <= 3
            yield number

    run_stages(items(), lambda number: -number, finished.append)
    assert finished == [-number for number in range(500)]


def test_an_item_is_finished_while_the_next_is_awaited():
    done = threading.Event()

    def items():
        yield 1
        assert done.wait(30)

    run_stages(items(), str, lambda _: done.set())


def test_what_was_read_before_an_interrupt_is_finished():
    finished = []

    def items():
        yield from range(3)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_stages(items(), str, finished.append)
    assert finished == ["0", "1", "2"]


def test_nothing_passes_a_stage_that_failed():
    worked, finished = [], []

    def work(number):
        worked.append(number)
        return 1 / (number - 2)

    with pytest.raises(ZeroDivisionError):
        run_stages(range(100), work, finished.append)
    assert (worked, finished) == ([0, 1, 2], [-0.5, -1])


def test_an_item_is_eased_only_while_work_is_behind():
    eased, started, is_behind = [], threading.Event(), threading.Event()

    def items():
        yield 0
        assert started.wait(30)
        yield from (1, 2)

    def work(_):
        started.set()
        assert is_behind.wait(30)

    run_stages(items(), work, repr, lambda number: (eased.append(number), is_behind.set()))
    assert eased == [2]
