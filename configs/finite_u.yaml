# yaml-language-server: $schema=schema.json
# How many unlabelled points is "infinite"? Each trial fits the mixture by EM.
K: 3
delta: 3
u: [20, 50, 100, 200, 500, 1000, 2000, 5000, 10000, 20000, 50000, inf]
l: [2, 3, 4, 5, 6, 8, 50]
nRep: 30000
methods: [pcssl]
x: u
yscale: log
