"""Closed forms, one topic a file."""
