# yaml-language-server: $schema=schema.json
# Castelli and Cover's Theorem 2: the excess falls exponentially in l, to a floor set by u.
experiment: castelli_cover
correspondence: unknown
eta: 0.3
delta: 1
l: [0..10 by 2, 15..60 by 5]
u: [500, 5000, 50000]
nRep: 100000
