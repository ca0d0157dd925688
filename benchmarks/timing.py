"""How the benchmarks of speed take their times, and print them as Markdown."""

import os
import subprocess
import sys
import time
import warnings
from contextlib import suppress
from itertools import count
from threading import Event, Thread
from typing import NamedTuple

import psutil
from threadpoolctl import threadpool_limits

import sslmc_cli

ROUNDS = 4
ROUND_SECONDS = 0.3
LEAST_TRIALS = 30  # or the time would be that of reading the config and building the table
SSLMC = [sys.executable, "-m", "sslmc_cli"]
SAMPLE_SECONDS = 0.02  # of memory


def header(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def simulated(config, trials, seed):
    """sslmc's table, on one core. Reading the config and building the table are timed too."""
    with warnings.catch_warnings(action="ignore"):
        return sslmc_cli.run(config | {"nRep": trials, "seed": seed}, jobs=1).table


def timed(function, *arguments):
    """Its CPU seconds on one thread, and its result."""
    with threadpool_limits(1):
        start = time.process_time()
        result = function(*arguments)
        return time.process_time() - start, result


class Timing(NamedTuple):
    seconds: float  # for one trial, in the best round
    trials: int  # in each round
    results: list  # of each round


def in_turns(runs):
    """A Timing for each run(trials, seed), which returns its seconds and its result."""
    trials = {name: _trials_for_a_round(run) for name, run in runs.items()}
    rounds = [{name: runs[name](trials[name], seed) for name in runs} for seed in range(ROUNDS)]
    timings = {}
    for name in runs:
        seconds, results = zip(*(one_round[name] for one_round in rounds), strict=True)
        timings[name] = Timing(min(seconds) / trials[name], trials[name], list(results))
    return timings


def _trials_for_a_round(run):
    trials = 4
    run(trials, 0)  # imports, and may compile
    while (taken := run(trials, 0)[0]) < ROUND_SECONDS / 3:
        trials *= 3
    return max(LEAST_TRIALS, int(float(f"{trials * ROUND_SECONDS / taken:.1g}")))


class Cost(NamedTuple):
    seconds: float  # on the clock
    cpu_seconds: float
    megabytes: float  # at the peak, summed over its processes: a shared page counts in each


def cost_of(command, **options):
    """Of a whole command, with its start-up and its workers."""
    before, start = os.times(), time.perf_counter()
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options)
    sizes, has_ended = [0], Event()
    watcher = Thread(target=_watch_memory, args=(process, sizes, has_ended), daemon=True)
    watcher.start()
    messages = process.communicate()[1].decode()
    seconds, after = time.perf_counter() - start, os.times()
    has_ended.set()
    if process.returncode:
        sys.exit(f"this failed: {' '.join(map(str, command))}\n{messages}")
    cpu = after.children_user + after.children_system
    return Cost(seconds, cpu - before.children_user - before.children_system, max(sizes) / 2**20)


def _watch_memory(root, sizes, has_ended):
    children = []
    for sample in count(1):
        with suppress(psutil.Error):  # a process has just ended
            if sample % 25 == 0:  # listing processes is slow, and would take from the run
                children = root.children(recursive=True)
            sizes.append(sum(process.memory_info().rss for process in [root, *children]))
        if has_ended.wait(SAMPLE_SECONDS):
            return
