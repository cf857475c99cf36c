"""The one exception that callers are meant to catch."""


class RetaugError(Exception):
    """A problem the user can fix. Its message is one line that names the cause and the way out."""
