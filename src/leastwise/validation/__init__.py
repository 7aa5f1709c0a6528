"""Running a model or a search again on parts of the rows: cross-validation and stability."""
