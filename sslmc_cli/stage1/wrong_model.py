"""`bias`, `learnt` and `learnt_priors`: Stage 1 has found another mixture than the true one."""

from dataclasses import dataclass

import numpy as np

from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.stage1.base import Learner, Stage1


@dataclass(frozen=True)
class WrongModel(Learner):
    """The learner that returns a given, wrong mixture in place of the true one (Section 8.2)."""

    learnt: MixtureSpec
    in_matching: bool  # whether Stage 2 uses the wrong mixture too, and not only Stage 3
    key: str  # the config key that makes the mixture wrong
    is_in_order: bool  # a user may list learnt components in any order

    @property
    def setting(self) -> str:
        return self.key

    def learn(self, truth: MixtureSpec, rng: np.random.Generator, trials: int) -> Stage1:
        """Return the wrong mixture for Stage 3 and, if in_matching, for Stage 2 as well."""
        true, learnt = build(truth), build(self.learnt)
        matching = learnt if self.in_matching else true
        return Stage1(true, matching, learnt, is_in_order=self.is_in_order)
