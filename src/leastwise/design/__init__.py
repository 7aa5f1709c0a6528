"""From a formula and a source to a reduction: which rows, what is learnt, and which columns."""
