"""Importing this registers every model. A replay needs only a few, and imports just those."""
