"""The exceptions that the package raises for bad input. Each message is one line for a user."""


class CodecError(ValueError):
    """Base class: the options, the audio or the coded bytes cannot be used."""


class OptionError(CodecError):
    """An option is unknown, out of range or at odds with another."""


class FormatError(CodecError):
    """The bytes are not a stream or file that this version can decode."""


class DamageError(FormatError):
    """A stream is valid in part: it is cut short, corrupted, or decodes to the wrong audio."""


def explain(error: BaseException) -> str:
    """One line for a user about a CodecError, an OSError or a MemoryError."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return "out of memory" if isinstance(error, MemoryError) else str(error)
