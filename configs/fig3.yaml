# yaml-language-server: $schema=schema.json
# Figure 3: the error when the components do not overlap (eq. 13).
experiment: disjoint
K: 2..10
l_max: 40
