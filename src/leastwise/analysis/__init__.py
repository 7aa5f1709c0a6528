"""Statistics that read the rows again. Each is a task on one chunk and a merge, so memory stays bounded."""
