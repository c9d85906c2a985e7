"""From a model's text to the summary that is installed."""
