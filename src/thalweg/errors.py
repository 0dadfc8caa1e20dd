"""The errors and warnings that Thalweg raises."""


class InputError(ValueError):
    """The model, the data or an option cannot be used. The message names the cause and the way out."""


class FormulaError(InputError):
    """A formula cannot be read."""


class TraceError(InputError):
    """A function cannot be compiled, or its compiled form does not give its values."""


class FitWarning(UserWarning):
    """A fit did not end at a checked minimum."""
