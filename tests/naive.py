"""A simulator that shares nothing with sslmc: every assignment is listed, and points test it."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy.special import softmax

TEST_POINTS = 20


@dataclass
class Model:
    components: list
    priors: np.ndarray

    def draw(self, classes, rng):
        """[..., axis]."""
        each = [component.rvs(size=classes.size, random_state=rng) for component in self.components]
        each = np.reshape(each, (len(each), classes.size, -1)).astype(float)
        return each[classes.ravel(), np.arange(classes.size)].reshape(*classes.shape, -1)

    def log_joint(self, x):
        """[..., component]. A point that a component cannot produce costs a million."""
        flat = x.reshape(-1, x.shape[-1]).squeeze()
        with np.errstate(all="ignore"):
            logs = [
                (getattr(component, "logpmf", None) or component.logpdf)(flat)
                for component in self.components
            ]
        joint = np.maximum(np.transpose(logs) + np.log(self.priors), -1e300)
        return np.maximum(joint - joint.max(axis=-1, keepdims=True), -1e6).reshape(
            *x.shape[:-1], -1
        )

    @property
    def centres(self):
        return np.array(
            [np.ravel(d.mean() if callable(d.mean) else d.mean) for d in self.components]
        )


def best_of(values, rng):
    """The place of the largest on the last axis, at random among equals."""
    top = values.max(axis=-1, keepdims=True)
    return ((values >= top - 1e-11 * (1 + np.abs(top))) + rng.random(values.shape)).argmax(axis=-1)


def labelled_sets(true, sampling, noise, shape, rng):
    (trials, l), K = shape, len(true.priors)
    if sampling == "per_class":
        rounds = rng.random((trials, l // K + 1, K)).argsort(axis=-1)
        classes = rounds.reshape(trials, -1)[:, :l]
    else:
        classes = rng.choice(K, shape, p=true.priors)
    wrong = (classes + rng.integers(1, K, shape)) % K
    return np.where(rng.random(shape) < noise, wrong, classes), true.draw(classes, rng)


def decisions(method, learnt, noise, labels, x, test, rng, sampling="random"):
    """[trial, test point]: the class that the rule gives it."""
    K = len(learnt.priors)
    member, log_joint = np.eye(K)[labels], learnt.log_joint(x)
    if method == "supervised":
        with np.errstate(invalid="ignore"):
            means = np.einsum("tnc,tnd->tcd", member, x) / member.sum(axis=1)[..., None]
        distance = np.linalg.norm(test[:, :, None] - means[:, None], axis=-1)
        return best_of(-np.nan_to_num(distance, nan=1e200), rng)
    evidence, share = log_joint, softmax(log_joint, axis=-1)
    if method in ("voting", "plurality"):
        evidence = np.eye(K)[best_of(log_joint, rng)]
    elif method == "soft_plurality":
        evidence = share
    elif method == "centroid":
        evidence = -np.linalg.norm(x[:, :, None] - learnt.centres, axis=-1)
    elif method == "noise_aware" and noise:
        evidence = np.log((1 - noise) * share + noise * (1 - share) / (K - 1))
    else:
        assert method in ("pcssl", "predictive", "noise_aware"), f"write {method} here, naively"
    if method == "predictive" and sampling == "per_class":
        evidence = evidence - np.log(learnt.priors)
    if method.endswith("plurality"):
        votes = np.einsum("tnc,tnj->tjc", member, evidence)
        class_of = best_of(np.log(votes + 1e-320), rng)
        return np.take_along_axis(class_of, best_of(learnt.log_joint(test), rng), axis=1)
    assignments = np.array(list(permutations(range(K))))
    totals = np.einsum("tnc,tnj->tcj", member, evidence)[:, np.arange(K), assignments].sum(axis=-1)
    if method == "predictive":
        match = np.einsum("ta,acj->tcj", softmax(totals, axis=-1), np.eye(K)[assignments])
        belief = np.einsum("tcj,tpj->tpc", match, softmax(learnt.log_joint(test), axis=-1))
        return best_of(belief / belief.max(axis=-1, keepdims=True), rng)
    class_of = assignments[best_of(totals, rng)].argsort(axis=-1)
    return np.take_along_axis(class_of, best_of(learnt.log_joint(test), rng), axis=1)


def excess(true, learnt, methods, l, sampling, noise, trials, rng):
    """Each method's mean excess risk, and its standard error."""
    labels, x = labelled_sets(true, sampling, noise, (trials, l), rng)
    test = true.draw(rng.choice(len(true.priors), (trials, TEST_POINTS), p=true.priors), rng)
    posterior, found = softmax(true.log_joint(test), axis=-1), []
    for method in methods:
        decided = decisions(method, learnt, noise, labels, x, test, rng, sampling)
        lost = (
            posterior.max(axis=-1) - np.take_along_axis(posterior, decided[..., None], -1)[..., 0]
        )
        found.append(lost.mean(axis=1))
    return np.mean(found, axis=1), np.std(found, axis=1) / np.sqrt(trials)
