"""The blocks of all a command's jobs, as one ordered stream, merged and checkpointed."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from math import inf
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
from sslmc_cli.runner.workers import Workers
from sslmc_cli.simulation.moments import Estimates

NO_WORKER_SECONDS = 30.0

REPORT_SECONDS = 0.25
SAVE_SECONDS = 1.0
PAUSE_SECONDS = 5.0  # how long a config whose trials are over waits for later ones
MANY_CONFIGS = 6  # whose figures alone repay starting the workers


@dataclass(frozen=True)
class Execution:
    jobs: int | None = None
    scheduler: str | None = None
    checkpoints: Path | None = None
    fresh: bool = False
    progress: ReportProgress = lambda *work: None
    resumed: Callable[[str], None] = lambda text: None  # told what comes from checkpoints
    note: Callable[[str], None] = lambda text: None
    wait: float = NO_WORKER_SECONDS  # how long a cluster may be without workers


def _counted(count: int, unit: str) -> str:
    plural = unit + ("es" if unit.endswith("ch") else "s")
    return f"{count:,} {unit if count == 1 else plural}"


class Runner:
    """Serves one command. A config's first error stops that config, and no other."""

    def __init__(self, how: Execution) -> None:
        self.how = how
        self._errors: dict[str, Exception] = {}
        self._workers = Workers(how.jobs, how.note)
        self._cluster: Cluster | None = None
        self._store = Checkpoints(how.checkpoints) if how.checkpoints else None
        self._tallies: dict[Hashable, Tally] = {}
        self._of_config: dict[str, list[Tally | None]] = {}
        self._unsaved: set[Tally] = set()
        self._finished: set[str] = set()
        self._seconds_done = 0.0  # on all workers together

    def simulate(
        self, configs: Mapping[str, Sequence[Job | None]]
    ) -> Iterator[dict[str, list[Estimates | None]]]:
        """The configs in order, a few at a time as their trials end. `map` tells of failures."""
        for name, jobs in configs.items():
            self._of_config[name] = [self._tally(name, own) if own else None for own in jobs]
        if len(configs) >= MANY_CONFIGS:
            self._workers.expect(inf)
        self.how.progress(0, 0)
        if self._store and not self.how.fresh:
            self._resume(self._store)
        waiting = deque(configs)
        while waiting:
            if not self._is_over(waiting[0]):
                self._merge(self._bundles(waiting[0]))
            if over := list(takewhile(self._is_over, waiting)):
                yield {waiting.popleft(): self._estimates(name) for name in over}

    def _tally(self, name: str, job: Job) -> Tally:
        """A job that is asked for twice has one."""
        stop = job.target and (job.target, repr(job.precision))
        key = job.identity, job.trials, stop
        tally = self._tallies.setdefault(key, Tally(job))
        tally.configs |= {name}
        if job.has_user_code and (self._workers.jobs != 1 or self.how.scheduler):
            try:
                check_sendable(job)
            except RuleError as error:
                if self.how.jobs or self.how.scheduler:
                    self._fail(tally, error)
                else:
                    self._workers.jobs = 1
        return tally

    def _resume(self, store: Checkpoints) -> None:
        """A user's code may have changed unseen, so its first block is run again, as a probe."""
        saved = [tally for tally in self._tallies.values() if store.exist_for(tally)]
        if probed := [tally for tally in saved if tally.job.has_user_code]:
            self._merge(filter(None, map(self._next_task, probed)), is_probe=True)
        counts: Counter[str] = Counter()
        for tally in saved:
            computed = tally.state.trials
            store.resume(tally)
            counts[tally.job.unit] += tally.state.trials - computed
        if counts.total():
            work = " and ".join(_counted(count, unit) for unit, count in (+counts).items())
            verb = "comes" if counts.total() == 1 else "come"
            self.how.resumed(f"{work} {verb} from checkpoints")

    def _is_wanted(self, tally: Tally) -> bool:
        return tally.blocks_left > 0 and any(name not in self._errors for name in tally.configs)

    def _is_over(self, name: str) -> bool:
        return name in self._errors or not any(t and t.blocks_left for t in self._of_config[name])

    def _estimates(self, name: str) -> list[Estimates | None]:
        is_good = name not in self._errors
        return [tally.estimates if tally and is_good else None for tally in self._of_config[name]]

    def _fail(self, tally: Tally, error: Exception) -> None:
        for name in tally.configs:
            self._errors.setdefault(name, error)

    def _next_task(self, tally: Tally, workers: int = 1) -> Task | None:
        bundle = tally.next_bundle(workers) if self._is_wanted(tally) else None
        return Task(bundle.run, tally.configs, tally, tally.job.libraries) if bundle else None

    def _bundles(self, first_config: str) -> Iterator[Task]:
        """Earlier jobs first. It ends early if the first config's results are due."""
        while True:
            tallies = [tally for tally in self._tallies.values() if self._is_wanted(tally)]
            look_again_at, is_idle = monotonic() + PAUSE_SECONDS, True
            for tally in tallies:
                while monotonic() < look_again_at:
                    share = -(-(self._cluster or self._workers).count // len(tallies))
                    if not (task := self._next_task(tally, share)):
                        break
                    is_idle = False
                    yield task
            if is_idle or self._is_over(first_config):
                return

    def _merge(self, tasks: Iterator[Task], is_probe: bool = False) -> None:
        saved_at = reported_at = monotonic()
        try:
            for task, done in self._stream(tasks):
                stop_if_interrupted()
                tally: Tally = task.subject
                if not self._is_wanted(tally):
                    continue
                if done.error:
                    self._fail(tally, done.error)
                    continue
                tally.add(done.value)
                if done.is_typical:
                    tally.block_seconds = done.seconds / len(done.value)
                self._seconds_done += done.seconds
                if not is_probe:
                    self._unsaved.add(tally)
                if max(monotonic() - saved_at, done.seconds) > SAVE_SECONDS:
                    self._save()
                    saved_at = monotonic()
                if done.is_typical and not is_probe and monotonic() - reported_at > REPORT_SECONDS:
                    self._report(self._trial_seconds_left(), self._count_so_far(tally))
                    reported_at = monotonic()
        finally:
            self._save()

    def _stream(self, tasks: Iterator[Task]) -> Iterator[tuple[Task, TaskResult]]:
        if not self.how.scheduler:
            yield from self._workers.stream(tasks)
            return
        self._cluster = self._cluster or Cluster(self.how.scheduler, self.how.wait, self.how.note)
        try:
            yield from self._cluster.stream(tasks)
        except RunError as error:
            stop_if_interrupted()
            for tally in filter(self._is_wanted, self._tallies.values()):
                self._fail(tally, error)

    def _trial_seconds_left(self) -> float:
        """A job that has not begun is taken to have blocks of the usual length."""
        tallies = self._tallies.values()
        usual = median_low([tally.block_seconds for tally in tallies if tally.block_seconds] or [0])
        wanted = filter(self._is_wanted, tallies)
        return sum(tally.blocks_left * (tally.block_seconds or usual) for tally in wanted)

    def _count_so_far(self, latest: Tally) -> str:
        unit = latest.job.unit
        tallies = [tally for tally in self._tallies.values() if tally.job.unit == unit]
        done = sum(tally.state.trials for tally in tallies)
        return f"{done:,} of {_counted(sum(tally.trials_expected for tally in tallies), unit)}"

    def _report(self, seconds_left: float, count: str = "") -> None:
        self._workers.expect(seconds_left)
        self.how.progress(self._seconds_done, seconds_left, count)

    def _save(self) -> None:
        with uninterrupted():
            unsaved, self._unsaved = self._unsaved, set()
            try:
                if self._store and unsaved:
                    self._store.save(unsaved)
            except RunError as error:
                for tally in unsaved:
                    self._fail(tally, error)

    def finish(self, name: str) -> None:
        """A user's code can change unseen, so its checkpoints serve only an interrupted run."""
        self._finished.add(name)
        for tally in filter(None, self._of_config[name]):
            if self._store and tally.job.has_user_code and tally.configs <= self._finished:
                self._store.discard(tally)

    def has_checkpoints(self, name: str) -> bool:
        tallies = self._of_config.get(name, [])
        return any(self._store and tally and self._store.hold(tally) for tally in tallies)

    def map(
        self, calls: Mapping[str, Sequence[Callable[[], Any]]]
    ) -> Iterator[tuple[str, TaskResult]]:
        """Work that is not trials, on this machine: each config's list of values, or its error."""
        tasks = [Task(c, name) for name in calls if name not in self._errors for c in calls[name]]
        counts, results = Counter(task.owner for task in tasks), self._timed(tasks)
        for name in calls:
            own = list(islice(results, counts[name]))
            if error := next((done.error for done in own if done.error), None):
                self._errors[name] = error
            yield name, TaskResult([done.value for done in own], self._errors.get(name))
        next(results, None)  # which ends the stream

    def _timed(self, tasks: Sequence[Task]) -> Iterator[TaskResult]:
        if len(tasks) <= 1:  # it cannot be shared
            yield from (attempt(task.call) for task in tasks)
            return
        seconds, timed, later = 0.0, 0, self._trial_seconds_left()
        for place, (_, done) in enumerate(self._workers.stream(iter(tasks))):
            stop_if_interrupted()
            self._seconds_done += done.seconds
            if done.is_typical:
                seconds, timed = seconds + done.seconds, timed + 1
                self._report(later + seconds / timed * (len(tasks) - place - 1))
            yield done

    def close(self) -> None:
        self._workers.close()
        if self._cluster:
            self._cluster.close()
