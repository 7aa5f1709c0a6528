"""Standard errors, tests and comparisons of models whose terms were given."""
