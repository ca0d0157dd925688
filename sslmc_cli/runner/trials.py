"""The blocks of all a command's jobs, as one ordered stream, merged and checkpointed."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from math import ceil, inf
from pathlib import Path
from statistics import median_low
from time import monotonic
from typing import Any

from sslmc_cli.errors import RuleError, RunError
from sslmc_cli.runner.blocks import Job, Tally
from sslmc_cli.runner.checkpoints import Checkpoints
from sslmc_cli.runner.cluster import Cluster
from sslmc_cli.runner.interrupts import stop_if_interrupted, uninterrupted
from sslmc_cli.runner.pickling import check_sendable
from sslmc_cli.runner.progress import ReportProgress
from sslmc_cli.runner.tasks import Task, TaskResult, attempt
from sslmc_cli.runner.workers import MANY_CONFIGS, Workers
from sslmc_cli.simulation.moments import Estimates

NO_WORKER_SECONDS = 30.0

REPORT_SECONDS = 0.25
SAVE_SECONDS = 1.0
PAUSE_SECONDS = 5.0  # how long a config whose trials are over waits for later ones


@dataclass(frozen=True)
class Execution:
    """Where and how a command runs its trials. None of it changes a result."""

    jobs: int | None = None
    scheduler: str | None = None
    checkpoints: Path | None = None
    fresh: bool = False
    progress: ReportProgress = lambda *work: None
    resumed: Callable[[str], None] = lambda text: None  # reports the work from checkpoints
    note: Callable[[str], None] = lambda text: None
    wait: float = NO_WORKER_SECONDS  # how long a cluster may be without workers


def _counted(count: int, unit: str) -> str:
    """Return a count with its unit in the singular or plural, such as "1 fit" or "2 searches"."""
    plural = unit + ("es" if unit.endswith("ch") else "s")
    return f"{count:,} {unit if count == 1 else plural}"


class Runner:
    """Runs the jobs of one command. A config's first error stops that config, and no other."""

    def __init__(self, execution: Execution, workers: Workers | None = None) -> None:
        self.execution = execution
        self._errors: dict[str, Exception] = {}
        self._workers = workers or Workers(execution.jobs, execution.note)
        self._cluster: Cluster | None = None
        self._checkpoints = Checkpoints(execution.checkpoints) if execution.checkpoints else None
        self._tallies: dict[Hashable, Tally] = {}
        self._config_tallies: dict[str, list[Tally | None]] = {}
        self._unsaved: set[Tally] = set()
        self._finished: set[str] = set()
        self._seconds_done = 0.0  # on all workers together

    def simulate(
        self, configs: Mapping[str, Sequence[Job | None]]
    ) -> Iterator[dict[str, list[Estimates | None]]]:
        """Run every config's jobs, and yield their estimates by config name, in the given order.

        Each dict holds the next configs whose trials have ended. A failed config's estimates are
        None, and `map` later returns its error.
        """
        for name, jobs in configs.items():
            self._config_tallies[name] = [
                self._tally_for(name, job) if job else None for job in jobs
            ]
        if len(configs) >= MANY_CONFIGS:
            self._workers.expect(inf)
        self.execution.progress(0, 0)
        if self._checkpoints and not self.execution.fresh:
            self._resume(self._checkpoints)
        waiting = deque(configs)
        while waiting:
            if not self._has_ended(waiting[0]):
                self._run_and_merge(self._tasks(waiting[0]))
            if ended := list(takewhile(self._has_ended, waiting)):
                yield {waiting.popleft(): self._estimates(name) for name in ended}

    def _tally_for(self, name: str, job: Job) -> Tally:
        """Return the tally of a job for the named config. Equal jobs share one tally.

        If the job has user code that cannot be pickled, run everything in this process, or fail
        the config if workers were asked for.
        """
        stopping_rule = job.target and (job.target, repr(job.precision))
        key = job.identity, job.trials, stopping_rule
        tally = self._tallies.setdefault(key, Tally(job))
        tally.configs |= {name}
        if job.has_user_code and (self._workers.jobs != 1 or self.execution.scheduler):
            try:
                check_sendable(job)
            except RuleError as error:
                if self.execution.jobs or self.execution.scheduler:
                    self._fail(tally, error)
                else:
                    self._workers.jobs = 1
        return tally

    def _resume(self, checkpoints: Checkpoints) -> None:
        """Continue each job from its checkpoint, and report how much work that saved.

        A user's code may have changed, so its first block is run again and compared with the saved
        one.
        """
        saved = [tally for tally in self._tallies.values() if checkpoints.exist_for(tally)]
        if probed := [tally for tally in saved if tally.job.has_user_code]:
            self._run_and_merge(filter(None, map(self._next_task, probed)), is_probe=True)
        resumed_by_unit: Counter[str] = Counter()
        for tally in saved:
            trials_before = tally.state.trials
            checkpoints.resume(tally)
            resumed_by_unit[tally.job.unit] += tally.state.trials - trials_before
        if resumed_by_unit.total():
            amounts = [_counted(count, unit) for unit, count in resumed_by_unit.items() if count]
            work = " and ".join(amounts)
            verb = "comes" if resumed_by_unit.total() == 1 else "come"
            self.execution.resumed(f"{work} {verb} from checkpoints")

    def _is_wanted(self, tally: Tally) -> bool:
        """Return whether a job has blocks left, and a config that needs it has not failed."""
        return tally.blocks_left > 0 and any(name not in self._errors for name in tally.configs)

    def _has_ended(self, name: str) -> bool:
        """Return whether the named config has failed, or has finished all its jobs."""
        return name in self._errors or not any(
            tally and tally.blocks_left for tally in self._config_tallies[name]
        )

    def _estimates(self, name: str) -> list[Estimates | None]:
        """Return the estimates of each of a config's jobs, or None for each if it failed."""
        succeeded = name not in self._errors
        return [
            tally.estimates if tally and succeeded else None for tally in self._config_tallies[name]
        ]

    def _fail(self, tally: Tally, error: Exception) -> None:
        """Record the error for every config that needs this job, unless it has failed already."""
        for name in tally.configs:
            self._errors.setdefault(name, error)

    def _next_task(self, tally: Tally, workers: int = 1) -> Task | None:
        """Return a task for a job's next bundle of blocks, or None if none should be sent now."""
        bundle = tally.next_bundle(workers) if self._is_wanted(tally) else None
        return Task(bundle.run, tally.configs, tally, tally.job.libraries) if bundle else None

    def _tasks(self, first_config: str) -> Iterator[Task]:
        """Yield tasks for all unfinished jobs, the earlier jobs first.

        Stop when there is nothing to send, or soon after first_config ends, so that its results are
        written without waiting for the other configs.
        """
        while True:
            tallies = [tally for tally in self._tallies.values() if self._is_wanted(tally)]
            look_again_at, is_idle = monotonic() + PAUSE_SECONDS, True
            for tally in tallies:
                while monotonic() < look_again_at:
                    workers = (self._cluster or self._workers).count
                    workers_per_job = ceil(workers / len(tallies))
                    if not (task := self._next_task(tally, workers_per_job)):
                        break
                    is_idle = False
                    yield task
            if is_idle or self._has_ended(first_config):
                return

    def _run_and_merge(self, tasks: Iterator[Task], is_probe: bool = False) -> None:
        """Run the tasks, merge their blocks into the tallies, and save and report now and then.

        A probe only repeats a first block to check a checkpoint, so it is neither saved nor
        reported.
        """
        saved_at = reported_at = monotonic()
        try:
            for task, result in self._stream(tasks):
                stop_if_interrupted()
                tally: Tally = task.subject
                if not self._is_wanted(tally):
                    continue
                if result.error:
                    self._fail(tally, result.error)
                    continue
                tally.add(result.value)
                if result.is_typical:
                    tally.block_seconds = result.seconds / len(result.value)
                self._seconds_done += result.seconds
                if not is_probe:
                    self._unsaved.add(tally)
                if max(monotonic() - saved_at, result.seconds) > SAVE_SECONDS:
                    self._save()
                    saved_at = monotonic()
                if (
                    result.is_typical
                    and not is_probe
                    and monotonic() - reported_at > REPORT_SECONDS
                ):
                    self._report_progress(self._trial_seconds_left(), self._count_so_far(tally))
                    reported_at = monotonic()
        finally:
            self._save()

    def _stream(self, tasks: Iterator[Task]) -> Iterator[tuple[Task, TaskResult]]:
        """Run tasks locally or on the Dask cluster, and yield each with its result, in order.

        If the cluster fails, so does every config that still has work.
        """
        if not self.execution.scheduler:
            yield from self._workers.stream(tasks)
            return
        self._cluster = self._cluster or Cluster(
            self.execution.scheduler, self.execution.wait, self.execution.note
        )
        try:
            yield from self._cluster.stream(tasks)
        except RunError as error:
            stop_if_interrupted()
            for tally in filter(self._is_wanted, self._tallies.values()):
                self._fail(tally, error)

    def _trial_seconds_left(self) -> float:
        """Estimate the seconds that the remaining blocks will take, on all workers together.

        A job that has not been timed is taken to have blocks of the median length.
        """
        tallies = self._tallies.values()
        timings = [tally.block_seconds for tally in tallies if tally.block_seconds]
        usual = median_low(timings or [0])
        wanted = filter(self._is_wanted, tallies)
        return sum(tally.blocks_left * (tally.block_seconds or usual) for tally in wanted)

    def _count_so_far(self, latest: Tally) -> str:
        """Return a text like "3 of 20 fits", over all jobs that count in the latest job's unit."""
        unit = latest.job.unit
        tallies = [tally for tally in self._tallies.values() if tally.job.unit == unit]
        done = sum(tally.state.trials for tally in tallies)
        return f"{done:,} of {_counted(sum(tally.trials_expected for tally in tallies), unit)}"

    def _report_progress(self, seconds_left: float, count: str = "") -> None:
        """Report the progress, and ask for workers if the work left is long enough."""
        self._workers.expect(seconds_left)
        self.execution.progress(self._seconds_done, seconds_left, count)

    def _save(self) -> None:
        """Write checkpoints for the changed tallies. If that fails, so do their configs."""
        with uninterrupted():
            unsaved, self._unsaved = self._unsaved, set()
            try:
                if self._checkpoints and unsaved:
                    self._checkpoints.save(unsaved)
            except RunError as error:
                for tally in unsaved:
                    self._fail(tally, error)

    def finish(self, name: str) -> None:
        """Mark a config as finished, and delete the checkpoints of its jobs that ran a user's code.

        That code can change unnoticed, so its checkpoints are only for resuming an interrupted run.
        A job that an unfinished config shares keeps them.
        """
        self._finished.add(name)
        for tally in filter(None, self._config_tallies[name]):
            if self._checkpoints and tally.job.has_user_code and tally.configs <= self._finished:
                self._checkpoints.discard(tally)

    def has_checkpoints(self, name: str) -> bool:
        """Return whether some of the named config's work is saved on disk."""
        tallies = self._config_tallies.get(name, [])
        return any(
            self._checkpoints and tally and self._checkpoints.has_saved(tally) for tally in tallies
        )

    def map(
        self, calls: Mapping[str, Sequence[Callable[[], Any]]]
    ) -> Iterator[tuple[str, TaskResult]]:
        """Run each config's calls on this machine, for work other than trials, such as drawing.

        Yield each config's name with the list of its values, or with its first error. The calls of
        a config that has failed already are skipped.
        """
        unfailed = [name for name in calls if name not in self._errors]
        tasks = [Task(call, name) for name in unfailed for call in calls[name]]
        counts = Counter(task.owner for task in tasks)
        results = self._run_with_progress(tasks)
        for name in calls:
            config_results = list(islice(results, counts[name]))
            if error := next((result.error for result in config_results if result.error), None):
                self._errors[name] = error
            yield (
                name,
                TaskResult([result.value for result in config_results], self._errors.get(name)),
            )
        next(results, None)  # lets the generator run to its end

    def _run_with_progress(self, tasks: Sequence[Task]) -> Iterator[TaskResult]:
        """Run tasks on this machine and yield their results in order, reporting the time left."""
        if len(tasks) <= 1:  # workers cannot speed up a single task
            yield from (attempt(task.call) for task in tasks)
            return
        timed_seconds, timed_tasks = 0.0, 0
        trial_seconds = self._trial_seconds_left()
        for place, (_, result) in enumerate(self._workers.stream(iter(tasks))):
            stop_if_interrupted()
            self._seconds_done += result.seconds
            if result.is_typical:
                timed_seconds, timed_tasks = timed_seconds + result.seconds, timed_tasks + 1
                tasks_left = len(tasks) - place - 1
                self._report_progress(trial_seconds + timed_seconds / timed_tasks * tasks_left)
            yield result

    def close(self) -> None:
        self._workers.close()
        if self._cluster:
            self._cluster.close()
