"""Plain values that pickle: the settings of a run, its cohort, and what was found."""
