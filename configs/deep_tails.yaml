# yaml-language-server: $schema=schema.json
# Importance sampling follows the excess risk down to 1e-15.
estimator: importance
nRep: 100000
cases:
  - {K: 3, delta: 1, l: [0, 25, 50, 100..400 by 100, 600..1200 by 200]}
  - {K: 4, delta: 2, l: [0, 10, 25, 50..200 by 50, 300..500 by 100]}
  - {K: 6, delta: 3, l: [0, 10, 25, 50..300 by 50]}
