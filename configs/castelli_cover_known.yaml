# yaml-language-server: $schema=schema.json
# Castelli and Cover's Theorem 1: labels and unlabelled points both just measure η.
experiment: castelli_cover
correspondence: known
eta: 0.3
delta: [1, 2]
l: [0, 50, 500]
u: [10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000, 50000]
