# yaml-language-server: $schema=schema.json
# Figure 2: the labels needed to name K clusters, for equal priors and for random ones.
experiment: min_labels
cases:
  - {K_max: 80}
  - {K: 2..10, samples: 50000}  # --set bins=0 lists all 450,000 priors
