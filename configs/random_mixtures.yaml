# yaml-language-server: $schema=schema.json
# Do the paper's conclusions hold beyond its line? The same 100 sets of means, with two kinds of priors.
K: 5
delta: 3
layout: random
mixtures: 100
l: [1, 2, 3, 5, 10, 20, 50, 100]
nRep: 20000
plot: [excess, difference]
xscale: log
cases:
  - {name: Equal priors}
  - {name: Random priors, priors: random}
