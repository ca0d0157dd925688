# yaml-language-server: $schema=schema.json
# Both of Castelli and Cover's theorems on densities that are not Gaussian, under two priors on η.
experiment: castelli_cover
components:
  - {family: logistic, loc: 0}
  - {family: logistic, loc: 2}
eta: 0.4
correspondence: [known, unknown]
eta_prior: [[1, 1], [2, 5]]
l: [2, 5, 10..60 by 10, 80, 100]
u: [500, 5000]
nRep: 40000
