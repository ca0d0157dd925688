"""What comes before a rule: the model that a trial believes, and the labels that it gets."""
