# yaml-language-server: $schema=schema.json
# When is it enough? Label until one match is as likely as confidence asks.
experiment: stopping
K: 4
delta: 1
sampling: [random, least_sure, informative]
confidence: [0.5, 0.8, 0.9, 0.95, 0.99]
