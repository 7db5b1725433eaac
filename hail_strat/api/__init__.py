"""The public functions, and the run that they share with the command."""
