"""`bias`, `learnt` and `learnt_priors`: Stage 1 has found another mixture than the true one."""

from dataclasses import dataclass

import numpy as np

from sslmc_cli.models.spec import MixtureSpec, build
from sslmc_cli.stage1.base import Learner, Stage1


@dataclass(frozen=True)
class WrongModel(Learner):
    """Section 8.2."""

    learnt: MixtureSpec
    in_matching: bool  # or in Stage 3 only
    key: str  # the one that makes it wrong
    is_in_order: bool  # a user may list learnt components in any order

    @property
    def setting(self) -> str:
        return self.key

    def learn(self, truth: MixtureSpec, rng: np.random.Generator, trials: int) -> Stage1:
        true, learnt = build(truth), build(self.learnt)
        matching = learnt if self.in_matching else true
        return Stage1(true, matching, learnt, is_in_order=self.is_in_order)
