"""Which steps can go on, and what one step's end or failure means for the others."""

from collections import deque
from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from typing import Any

from sslmc_cli.runner.interrupts import stop_if_interrupted
from sslmc_cli.runner.steps import Place, Step, Task


class Agenda:
    """Steps come after those that they need. An earlier step is served first."""

    def __init__(self, steps: Sequence[Step], goals: Sequence[Step]) -> None:
        self.steps = steps
        self._rank = {step: rank for rank, step in enumerate(steps)}
        self._missing = {step: sum(not need.is_over for need in step.needs) for step in steps}
        self._ready: dict[Place, list[int]] = {place: [] for place in Place}
        self._kept_here: deque[Task] = deque()
        self.seconds_done, self.seconds_left = 0.0, sum(step.seconds_left for step in steps)
        for goal in goals:
            goal.goals.add(goal)
        for step in reversed(steps):
            step.goals.update(*(user.goals for user in step.users))
            self._offer(step)

    def _offer(self, step: Step) -> None:
        if not step.is_over and not self._missing[step]:
            heappush(self._ready[step.place], self._rank[step])

    def take(self, place: Place, workers: int = 1) -> Task | None:
        if place is Place.HERE and self._kept_here:
            return self._kept_here.popleft()
        ready = self._ready[place]
        while ready:
            step = self.steps[ready[0]]
            if not step.is_over and step.place is place and (task := step.next_task(workers)):
                return task
            heappop(ready)
        return None

    def keep_here(self, task: Task) -> None:
        """A task that was taken for a worker, and the rest of its step, run in this process."""
        task.step.place = Place.HERE
        self._kept_here.append(task)
        self._offer(task.step)

    def settle(self, task: Task, outcome: Callable[[], Any]) -> None:
        try:
            returned = outcome()
        except Exception as error:
            self.fail(task.step, error)
        else:
            self.finish(task, returned)

    def finish(self, task: Task, returned: Any) -> None:
        step = task.step
        if step.is_over:
            return
        self.seconds_done += task.seconds
        self.seconds_left -= step.seconds_left
        step.is_over = step.add(returned)
        self.seconds_left += step.seconds_left
        if step.is_over:
            self._pass_on(step)
        elif self._rank[step] not in self._ready[step.place][:1]:
            self._offer(step)

    def fail(self, step: Step, error: Exception) -> None:
        stop_if_interrupted()  # which is then the cause
        if step.is_over:
            return
        self.seconds_left -= step.seconds_left
        step.is_over, step.error = True, error
        if not step.is_optional:
            for user in step.users:
                self.fail(user, error)
        self._pass_on(step)

    def _pass_on(self, step: Step) -> None:
        for user in step.users:
            self._missing[user] -= 1
            self._offer(user)
        for need in step.needs:
            if all(user.is_over for user in need.users):
                need.result = None  # so that memory does not grow with the number of configs
                if step.error:
                    self.fail(need, step.error)  # no one waits for it any more
