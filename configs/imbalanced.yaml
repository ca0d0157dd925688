# yaml-language-server: $schema=schema.json
# Rare classes delay the naming, and can leave a component with no region of its own.
delta: 2
l_max: 40
methods: [voting, pcssl, predictive]
cases:
  - {K: 3, name: Equal priors}
  - {priors: [0.6, 0.3, 0.1], name: 'Priors 0.6, 0.3, 0.1'}
  - {priors: [0.49, 0.02, 0.49], name: 'Priors 0.49, 0.02, 0.49'}
