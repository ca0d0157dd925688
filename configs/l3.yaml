# yaml-language-server: $schema=schema.json
# The appendix's plot of l_3 (eq. 10), with η₂ = η₃ = (1 − η₁)/2.
experiment: min_labels
K: 3
eta: 0.01..0.99 by 0.01
