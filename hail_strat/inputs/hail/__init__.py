"""A MatrixTable as input, and the Hail session that it lives in."""
