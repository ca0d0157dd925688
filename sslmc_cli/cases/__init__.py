"""What experiments share: groups of settings, notes, and the joining of their rows."""
