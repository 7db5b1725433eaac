"""Array-only hot loops: no genotype files, no logging.

A module with a namesake in ``loops``, which holds the Numba source, allocates arrays and calls those loops
through the handles of ``native``.
"""
