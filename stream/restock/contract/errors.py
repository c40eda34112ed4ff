"""What is the user's to mend."""


class InputError(Exception):
    """Bad input or usage. The message names the cause; the command line prints it and exits 2."""


class InputWarning(UserWarning):
    """The Python API's way to say what a command prints after "Check:", such as that rows were left out."""
