# yaml-language-server: $schema=schema.json
# Theorems 7 and 8, and the true exponents, beside the simulated excess risk.
experiment: bounds
nRep: 50000
cases:
  - {K: 2, delta: 1, l: [0, 5, 10, 20..400 by 20]}
  - {K: 3, delta: 1, l: [0, 2, 5, 10, 20, 50..400 by 50, 500..1200 by 100]}
  - {K: 3, delta: 3, l: [0..5, 10..140 by 10]}
