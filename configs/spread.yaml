# The labels that keep the excess risk within 0.05 on average, and for 95% of the labelled sets.
experiment: labels_needed
K: [2, 3, 4, 6]
delta: [0.5, 1, 2, 4]
target_excess: 0.05
nRep: 20000
ylim: [0.8, 500]
cases:
  - {}
  - {chance: 0.05}
