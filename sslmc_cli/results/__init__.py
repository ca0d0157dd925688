"""A finished table and its manifest: build, write, read back and replay."""
