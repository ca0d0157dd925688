# yaml-language-server: $schema=schema.json
# How many unlabelled points does each dimension take? (Sections 9.1 and 9.2)
K: 3
delta: 3
layout: simplex
dimensions: [2, 4, 8, 16, 32]
learner: [kmeans, gaussian]
u: [25, 50, 100, 200, 400, 800, 1600, 3200, 6400]
methods: [plurality]
l: 50
nRep: 400
fits: 20
x: u
# With 20 fits, a 95% interval is wide enough to allow for a failed fit that was not seen.
bands: stderr
