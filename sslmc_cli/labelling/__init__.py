"""The commands `label` and `suggest`, and the files that they read and write."""
