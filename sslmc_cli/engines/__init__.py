"""Pure functions: (model, settings, random generator, trials) → estimates."""
