"""One fit: how it is specified and solved, its residuals and predictions, its notes, and saving it."""
