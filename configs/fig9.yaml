# yaml-language-server: $schema=schema.json
# Figure 9: Voting's error minus PC_SSL's, for five classes.
K: 5
l_max: 50
nRep: 10000
plot: difference
cases:
  - {delta: 0.25, name: Complex problem (δ = 0.25)}
  - {delta: 1, name: Medium problem (δ = 1)}
  - {delta: 5, name: Easy problem (δ = 5)}
