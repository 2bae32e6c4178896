"""The one way to fail."""


class InputError(ValueError):
    """A mistake in the data or the arguments. The message names the cause and the fix, and no patient's value or id."""
