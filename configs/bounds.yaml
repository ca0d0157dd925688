# yaml-language-server: $schema=schema.json
# The paper's Theorems 7 and 8, and the cycle and swap bounds, beside the simulated excess risk.
experiment: bounds
nRep: 50000
cases:
  # With few labels, where the close bounds still differ from the excess.
  - {K: 4, delta: 1, l: [0..56 by 4]}
  - {K: 6, delta: 1, l: [0..140 by 10]}
  - {K: 6, delta: 5, l: [0..28 by 2]}
  # Far into the tail.
  - {K: 2, delta: 1, l: [0, 5, 10, 20..400 by 20]}
  - {K: 3, delta: 1, l: [0, 2, 5, 10, 20, 50..400 by 50, 500..1200 by 100]}
  - {K: 3, delta: 3, l: [0..5, 10..140 by 10]}
