"""Callers need to catch only RetaugError."""


class Advice(str):
    """A message or a note that ends in the option that settles it.

    As a string it names the command line's flag. The app puts its own control after `lead`.
    """

    lead: str
    option: str  # a field of TableOptions

    def __new__(cls, lead: str, option: str) -> "Advice":
        advice = super().__new__(cls, f"{lead} --{option.replace('_', '-')}.")
        advice.lead, advice.option = lead, option
        return advice

    def __str__(self) -> str:
        return self  # so that str(error) still has the option

    def __radd__(self, prefix: str) -> "Advice":
        return Advice(prefix + self.lead, self.option)

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.lead, self.option


class RetaugError(Exception):
    """A problem the user can fix. Its message is one line that names the cause and the way out."""


class EncoderError(RetaugError):
    """No input can be encoded, so there is no point in going on with a batch."""
