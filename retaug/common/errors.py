"""Callers need to catch only RetaugError."""


def with_flag(lead: str, option: str) -> str:
    """A message that ends in the command line's flag for a field of TableOptions."""
    return f"{lead} --{option.replace('_', '-')}."


class RetaugError(Exception):
    """A problem the user can fix. Its message is one line that names the cause and the way out.

    `option` is the field of TableOptions that settles it, if one does.
    """

    def __init__(self, message: str, *, option: str | None = None) -> None:
        super().__init__(with_flag(message, option) if option else message)
        self.option = option


class EncoderError(RetaugError):
    """No input can be encoded, so there is no point in going on with a batch."""
