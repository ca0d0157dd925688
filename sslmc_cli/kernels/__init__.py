"""The cluster kernel: similarities between rows, learnt without labels, and their regression."""
