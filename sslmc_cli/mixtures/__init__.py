"""Models: draw labelled points, score them, and weigh each class in each region."""
