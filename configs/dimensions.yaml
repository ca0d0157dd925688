# yaml-language-server: $schema=schema.json
# What do dimensions of noise cost when the components are known? (Section 9.1)
K: 3
delta: 3
layout: simplex
dimensions: [2, 4, 8, 16, 32, 64, 128, 256]
methods: [pcssl, voting, supervised]
l: 5
nRep: 40000
x: dimensions
xscale: log
