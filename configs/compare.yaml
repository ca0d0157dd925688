# yaml-language-server: $schema=schema.json
# Is naming clusters better than what people use instead? On held-out rows.
experiment: compare
data: [sklearn:iris, sklearn:wine, sklearn:breast_cancer, sklearn:digits]
methods: [pcssl, voting, supervised, nearest_neighbour, logistic, label_spreading, em, cluster_kernel]
l_per_K: [1, 2, 5, 10]
