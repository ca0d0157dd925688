# yaml-language-server: $schema=schema.json
# Labels chosen one at a time: a gain where the model is right, and a loss where it is wrong.
sampling: [random, least_sure, informative]
methods: pcssl
l_max: 30
cases:
  - {name: The true model, K: 4, delta: 1}
  - name: "A wrong model: heavy tails, learnt as Gaussian"
    components:
      - {family: norm, scale: 0.5}
      - {family: t, df: 3, loc: 2}
      - {family: norm, loc: 4, scale: 0.5}
    learnt: [{family: norm}, {family: norm, loc: 2}, {family: norm, loc: 4}]
