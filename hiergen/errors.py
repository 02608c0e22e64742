"""The errors that a user can act on. The command line shows them as one line, without a traceback."""


class HiergenError(Exception):
    """Something went wrong, and the message says what to do about it."""


class InputError(HiergenError, ValueError):
    """A file, an option or an argument cannot be used."""
