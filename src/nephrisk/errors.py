"""The one way to fail."""


class InputError(ValueError):
    """A mistake that the user can mend. The message names the cause and the fix, and no patient's value or id."""
