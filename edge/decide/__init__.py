"""From a model's scores to a named decision."""
