# yaml-language-server: $schema=schema.json
# The paper's experiment at 10, 100 and 1000 classes.
delta: 2
plot: error
x: l/l_K
cases:
  - {K: 10, l: 0..60, nRep: 10000}
  - {K: 100, l: 0..1250 by 25, nRep: 1000}
  - {K: 1000, l: 0..20000 by 250, nRep: 100}
