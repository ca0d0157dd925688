# yaml-language-server: $schema=schema.json
# Figure 12: PC_SSL when the learnt means lie to the left of the true ones.
K: 3
delta: 2.5
bias: 0..5 by 0.25
l_max: 50
nRep: 10000
methods: [pcssl]
plot: error
cases:
  - {name: As the authors computed it, bias_in: classification}
  - {name: As their text defines it, bias_in: both}
