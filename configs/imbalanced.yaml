# yaml-language-server: $schema=schema.json
# Unequal priors: two rare neighbours are slow to tell apart.
delta: 2
l: [0..10 by 2, 15..60 by 5]
estimator: importance
cases:
  - {K: 3}
  - {priors: [0.6, 0.3, 0.1]}
  - {priors: [0.9, 0.05, 0.05]}
