# yaml-language-server: $schema=schema.json
# Figure 1: one labelled example names both regions of a two-class problem.
experiment: regions
name: Components, their regions and one label
K: 2
delta: 2.5
point: -0.5
