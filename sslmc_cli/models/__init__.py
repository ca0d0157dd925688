"""Truths, which draw labelled points, and clusterings, which score them."""
