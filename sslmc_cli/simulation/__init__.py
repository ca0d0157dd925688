"""A scenario, with its learner and its labels, and the estimators that simulate it."""
