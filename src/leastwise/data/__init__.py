"""Every kind of data behind one interface: a Source gives its rows as chunks of NumPy arrays."""
