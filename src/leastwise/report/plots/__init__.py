"""Matplotlib figures, made without pyplot's global state."""
