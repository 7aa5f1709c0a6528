"""One fitted model, and the statistics that need only its small matrix."""
