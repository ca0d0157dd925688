"""`u: inf`: unlimited unlabelled data has revealed the truth, as the paper assumes."""

from dataclasses import dataclass

import numpy as np

from sslmc_cli.learners.base import Learner, Stage1
from sslmc_cli.models.spec import MixtureSpec, build


@dataclass(frozen=True)
class TrueModel(Learner):
    """Infinite unlabelled data has revealed the truth, as the paper assumes."""

    @property
    def setting(self) -> str:
        return "u: inf"

    def learn(self, truth: MixtureSpec, rng: np.random.Generator, trials: int) -> Stage1:
        true = build(truth)
        return Stage1(true, true, true)
