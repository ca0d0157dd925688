"""All drawing and style: a figure is made from a table alone."""
