# yaml-language-server: $schema=schema.json
# Table 2: l_K for four image collections with many classes.
experiment: min_labels
cases:
  - {K: 15589, name: 16K ImageNet}
  - {K: 21841, name: 22K ImageNet}
  - {K: 21171, name: 21K WebData}
  - {K: 96812, name: 97K WebData}
