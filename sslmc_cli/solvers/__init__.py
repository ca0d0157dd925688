"""How a best assignment is found, for all the trials of a block."""
