"""Checks of a model, and first looks at a table. Each is a task on one chunk and a merge, so memory stays bounded."""
