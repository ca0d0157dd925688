# yaml-language-server: $schema=schema.json
# Three Gaussians in the plane, with their regions.
name: Gaussians in the plane
priors: [0.45, 0.35, 0.2]
components:
  - {family: multivariate_normal, mean: [0, 0], cov: [[1, 0.6], [0.6, 1]]}
  - {family: multivariate_normal, mean: [2, -0.5], cov: [[0.6, -0.2], [-0.2, 1.2]]}
  - {family: multivariate_normal, mean: [0, 2], cov: [[2, 0], [0, 0.3]]}
l_max: 15
regions: true
