# yaml-language-server: $schema=schema.json
# Figure 6: excess risk of Voting and PC_SSL, for four classes.
K: 4
l_max: 50
nRep: 10000
plot: excess
cases:
  - {delta: 0.25, name: Complex problem}
  - {delta: 1, name: Medium problem}
  - {delta: 5, name: Easy problem}
