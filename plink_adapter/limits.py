"""Sizes past which input is refused at once. All are set well above what real studies bring."""

MAX_LINE_LENGTH = 8_000_000
"""Characters on one line of a text file that is streamed."""

MAX_TABLE_LENGTH = 1_000_000_000
"""Bytes in a text file that is held whole. Variant files and lists are streamed and have no limit."""

MAX_TABLE_CELLS = 200_000_000
"""Lines, or cells, in such a file."""

MAX_COLUMNS = 100_000
"""Columns of a table."""

MAX_CATEGORIES = 1_000
"""Levels of one categorical covariate."""
