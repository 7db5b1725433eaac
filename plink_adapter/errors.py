"""The errors that users are meant to see."""


class InputError(ValueError):
    """Bad input or usage. The message names the file or value, the cause and the remedy."""


class TransientError(InputError):
    """A store or disk failed, rather than refused. A task on a cluster raises it, to be tried again."""
