"""Slow work gives way to quick work, and stops when nobody waits for it."""

import time

from retaug.common.progress import between_steps
from retaug.ui import background
from retaug.ui.background import Job


def endless(steps):
    def work():
        while True:
            between_steps.get()()
            steps.append(time.sleep(0.01))

    return Job(work)


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_quick_job_ends_while_slow_ones_hold_every_turn():
    steps = [[] for _ in range(4)]
    slow = [endless(taken) for taken in steps]
    until(lambda: all(steps))
    assert Job(lambda: 42).future.result(5) == 42
    assert not any(job.future.done() for job in slow)
    for job in slow:
        job.cancel()
    until(lambda: not background._running and not background._waiting)


def test_a_job_pauses_while_nobody_asks_for_it_and_then_ends(monkeypatch):
    monkeypatch.setattr(background, "PAUSE_AFTER", 0.3)
    steps = []
    job = endless(steps)
    time.sleep(0.6)
    paused_at = len(steps)
    time.sleep(0.2)
    assert len(steps) == paused_at
    job.ask()
    until(lambda: len(steps) > paused_at)
    monkeypatch.setattr(background, "END_AFTER", 0.1)
    until(job.future.cancelled)


def test_an_error_goes_to_whoever_waits():
    assert isinstance(Job(lambda: 1 / 0).future.exception(5), ZeroDivisionError)
