# yaml-language-server: $schema=schema.json
# Real data: how many labels do k-means clusters of handwritten digits need?
data: sklearn:digits
learner: kmeans
clusters: [10, 30]
sampling: [random, least_sure]
methods: plurality
l: [10, 30, 60, 100, 200]
