# yaml-language-server: $schema=schema.json
# With some labels wrong, Voting overtakes PC_SSL once the clusters are well apart.
K: 4
delta: 0.5..6 by 0.25
label_noise: [0, 0.1, 0.3]
l: [10]
nRep: 20000
methods: [voting, pcssl, noise_aware]
x: delta
