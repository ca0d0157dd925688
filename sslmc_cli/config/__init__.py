"""Read a config as people type it, and turn it into validated cases."""
