"""Named rewrite rules as data: their text format, their proofs, and finding where they apply."""
