"""Which steps can go on, and what one step's end or failure means for the others."""

from collections.abc import Sequence
from heapq import heappop, heappush
from typing import Any

from sslmc_cli.runner.steps import Place, Step, Task


class Agenda:
    """Steps come after those that they need. An earlier step is served first."""

    def __init__(self, steps: Sequence[Step], goals: Sequence[Step]) -> None:
        self.steps = steps
        self._rank = {step: rank for rank, step in enumerate(steps)}
        self._missing = {step: sum(not need.is_over for need in step.needs) for step in steps}
        self._ready: dict[Place, list[int]] = {place: [] for place in Place}
        self.seconds_done, self.seconds_left = 0.0, sum(step.seconds_left for step in steps)
        for goal in goals:
            goal.goals.add(goal)
        for step in reversed(steps):
            step.goals.update(*(user.goals for user in step.users))
            self.offer(step)

    def offer(self, step: Step) -> None:
        if not step.is_over and not self._missing[step]:
            heappush(self._ready[step.place], self._rank[step])

    def take(self, place: Place, workers: int = 1) -> Task | None:
        ready = self._ready[place]
        while ready:
            step = self.steps[ready[0]]
            if not step.is_over and step.place is place and (task := step.next_task(workers)):
                return task
            heappop(ready)
        return None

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
            self.offer(step)

    def fail(self, step: Step, error: Exception) -> None:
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
            self.offer(user)
        for need in step.needs:
            if all(user.is_over for user in need.users):
                need.result = None  # so that memory does not grow with the number of configs
                if step.error:
                    self.fail(need, step.error)  # no one waits for it any more
