"""Callers need to catch only RetaugError."""


class RetaugError(Exception):
    """A problem the user can fix. Its message is one line that names the cause and the way out."""


class EncoderError(RetaugError):
    """No input can be encoded, so there is no point in going on with a batch."""
