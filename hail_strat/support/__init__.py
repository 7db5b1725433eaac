"""What every layer may use: the log, the machine, the version, and how options are declared."""
