"""Measures contenders that share a process. They take turns, so a busy moment costs them alike."""

from collections.abc import Callable, Mapping
from statistics import median
from time import perf_counter

from benchmarks import memory
from benchmarks.comparisons import Cost

Job = Callable[[], object]

TURN_SECONDS = 0.1


def seconds(job: Job) -> float:
    start = perf_counter()
    job()  # the result is freed on the clock too
    return perf_counter() - start


def _turn(job: Job) -> float:
    """A short job's first call does not count, since it finds the caches cold."""
    calls = [seconds(job)]
    while sum(calls) < TURN_SECONDS or (len(calls) == 1 and calls[0] < 3 * TURN_SECONDS):
        calls.append(seconds(job))
    return median(calls[1:] or calls)


def _peak(job: Job) -> int | None:
    baseline = memory.reset_peak()
    job()
    return memory.peak_above(baseline)


def costs(jobs: Mapping[str, Job], rounds: int, weigh: bool = False) -> dict[str, Cost]:
    """Each job's median time and, with `weigh`, its peak memory. The peer is the last job.

    The job that follows the peer meets its spinning threads, so the others swap places each round.
    """
    peaks = {name: _peak(job) for name, job in jobs.items() if weigh}
    times: dict[str, list[float]] = {name: [] for name in jobs}
    *ours, peer = jobs
    for _ in range(rounds):
        for name in (*ours, peer):
            times[name].append(_turn(jobs[name]))
        ours.reverse()
    return {name: {"time": median(times[name]), "memory": peaks.get(name)} for name in jobs}
