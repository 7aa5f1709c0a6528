"""Sizes past which input is refused. The manual's page on limits states each of them."""

FORMULA_LENGTH = 500_000
FORMULA_DEPTH = 100
TERMS = 10_000
COLUMNS = 10_000
BASIS_DEGREE = 100
MAGNITUDE = 1e150
GROUPS = 5_000_000
FOLDS = 20_000

# What the matrices of one fit may take.
FIT_BYTES = 3_600_000_000
# What a result made from a streamed source may hold in memory.
HELD_BYTES = 500_000_000
