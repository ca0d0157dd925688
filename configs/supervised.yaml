# yaml-language-server: $schema=schema.json
# What unlabelled data buys: the same four classes, alone and beside nine dimensions of noise.
l: [0..10, 12..40 by 2]
nRep: 20000
methods: [voting, pcssl, supervised]
yscale: log
cases:
  - {K: 4, delta: 1.5, name: One dimension}
  - name: Ten dimensions
    components:
      - {family: multivariate_normal, mean: [0, 0, 0, 0, 0, 0, 0, 0, 0, 0]}
      - {family: multivariate_normal, mean: [1.5, 0, 0, 0, 0, 0, 0, 0, 0, 0]}
      - {family: multivariate_normal, mean: [3, 0, 0, 0, 0, 0, 0, 0, 0, 0]}
      - {family: multivariate_normal, mean: [4.5, 0, 0, 0, 0, 0, 0, 0, 0, 0]}
