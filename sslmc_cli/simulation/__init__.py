"""A scenario, its labels, and the kinds of Monte Carlo that simulate it."""
