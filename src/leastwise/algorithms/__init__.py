"""Searches over the models that one reduced problem allows. Nothing here reads rows."""
