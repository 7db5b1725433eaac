"""What each command does: checks its input, calls the methods in order, and builds a result."""
