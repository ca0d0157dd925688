# yaml-language-server: $schema=schema.json
# One label from each cluster names K classes with K − 1 labels, in place of about K ln K.
delta: 4
sampling: [random, per_class, per_region]
methods: [pcssl]
cases:
  - {K: 4, l_max: 15}
  - {K: 50, l: [0..48 by 4, 49, 52..300 by 4], nRep: 2000}
