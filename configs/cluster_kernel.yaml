# yaml-language-server: $schema=schema.json
# What the cluster kernel costs when the model is right: the paper's Gaussians, fitted to 1,000 rows.
experiment: compare
cases:
  - {K: 2, delta: 3}
  - {K: 3, delta: 3}
  - {K: 5, delta: 3}
u: 1000
methods: [pcssl, cluster_kernel, logistic]
l_per_K: [1, 2, 3, 5, 7, 10]
