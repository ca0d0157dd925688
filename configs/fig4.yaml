# yaml-language-server: $schema=schema.json
# Figure 4: excess risk of Voting and PC_SSL, for three classes.
K: 3
nRep: 10000
plot: excess
cases:
  - {delta: 0.25, l_max: 1000, name: Complex problem (δ = 0.25)}
  - {delta: 1, l_max: 100, name: Medium problem (δ = 1)}
  - {delta: 5, l_max: 20, name: Easy problem (δ = 5)}
