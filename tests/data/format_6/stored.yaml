experiment: compare
data: ../as_saved/gap-code.csv
target: kind
missing: -999
methods: [voting, supervised]
l: [3, 6]
fits: 3
nRep: 30
