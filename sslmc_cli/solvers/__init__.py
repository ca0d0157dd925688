"""How the best assignments are found, for all the trials of a block."""
