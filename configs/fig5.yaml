# yaml-language-server: $schema=schema.json
# Figure 5: Voting's error minus PC_SSL's, for three classes.
K: 3
nRep: 10000
plot: difference
cases:
  - {delta: 0.25, l_max: 1000, name: Complex problem}
  - {delta: 1, l_max: 100, name: Medium problem}
  - {delta: 5, l_max: 20, name: Easy problem}
