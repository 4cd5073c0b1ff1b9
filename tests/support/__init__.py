"""Small helpers that all tests share."""
