"""The exceptions that the package raises for bad input. Each message is one line for a user."""


class CodecError(ValueError):
    """Base class: the options, the audio or the coded bytes cannot be used."""


class OptionError(CodecError):
    """An option is unknown, out of range or at odds with another."""


class CompileError(OptionError):
    """A kernel, such as a plug-in's method, is not in the Python that can be compiled."""


class FormatError(CodecError):
    """The bytes are not a stream or file that this version can decode."""


class DamageError(FormatError):
    """A stream is valid in part: it is cut short, corrupted, or decodes to the wrong audio."""


def reason_for(error: BaseException) -> str:
    """What to tell a user of a CodecError, an OSError or a MemoryError, less any file name."""
    if isinstance(error, MemoryError):
        return "out of memory"
    return getattr(error, "strerror", None) or str(error)
