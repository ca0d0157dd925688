# yaml-language-server: $schema=schema.json
# The predictive rule has the least error of all. This is how far it beats PC_SSL.
K: [3, 4, 6]
delta: 1
l_max: 30
methods: [pcssl, predictive]
plot: difference
