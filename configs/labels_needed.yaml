# yaml-language-server: $schema=schema.json
# The labels that bring the excess risk down to 0.01 (Section 9.2).
experiment: labels_needed
K: [2, 3, 4, 6]
delta: [0.5, 0.75, 1, 1.5, 2, 3, 4, 6]
target_excess: 0.01
nRep: 10000
