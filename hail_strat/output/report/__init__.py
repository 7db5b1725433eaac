"""P.html, and the same figures for a notebook."""
