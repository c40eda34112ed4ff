"""The one error that is the user's to mend."""


class InputError(Exception):
    """Bad input or usage. The message names the cause; the command line prints it and exits 2."""
