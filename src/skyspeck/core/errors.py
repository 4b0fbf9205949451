"""The errors that users are meant to read."""


class InputError(ValueError):
    """A file or value that cannot be used. The message is one line that names it and the cause."""


class LoginError(InputError):
    """A camera refuses the user or the password."""
