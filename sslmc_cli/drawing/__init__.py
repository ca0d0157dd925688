"""What the experiments' figures share."""
