# yaml-language-server: $schema=schema.json
# Figure 9: Voting's error minus PC_SSL's, for five classes.
K: 5
l_max: 50
nRep: 10000
plot: difference
cases:
  - {delta: 0.25, name: Complex problem}
  - {delta: 1, name: Medium problem}
  - {delta: 5, name: Easy problem}
