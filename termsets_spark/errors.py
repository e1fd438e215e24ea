"""The one kind of failure that is shown without a traceback."""


class UserError(ValueError):
    """A mistake in the input, the settings or the call. The message says how to mend it."""
