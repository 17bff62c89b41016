"""What a user can say of input that does not describe itself."""

from dataclasses import asdict, dataclass, field, replace

from adpcm_nn.errors import OptionError
from adpcm_nn.files import known_formats
from adpcm_nn.option_checks import whole_number

HIGHEST_SAMPLERATE, MOST_CHANNELS, LARGEST_PACKET = 768_000, 1024, 1 << 30


@dataclass(frozen=True)
class InputOptions:
    """None leaves the choice to the file's header, its name or its data."""

    format: str | None = None
    samplerate: int | None = None
    channels: int | None = None
    #: These three are for G.726, with a header or without.
    bits: int | None = None
    packing: str | None = None
    dialect: str | None = None
    #: The data comes in packets of this many bytes, each opening with `packet_header` to skip.
    packet_size: int | None = None
    packet_header: int | None = None
    #: Whether a file that nothing names may be tried as G.726. In a folder it could be anything.
    guess: bool = field(default=True, compare=False)

    def __post_init__(self) -> None:
        if self.format is not None:
            known_formats.headerless_named(self.format)
        if self.samplerate is not None:
            whole_number("--input-rate", self.samplerate, 1, HIGHEST_SAMPLERATE)
        if self.channels is not None:
            whole_number("--input-channels", self.channels, 1, MOST_CHANNELS)
        if (self.packet_size is None) != (self.packet_header is None):
            raise OptionError("--packet-size and --packet-header go together")
        if self.packet_size is not None and self.packet_header is not None:
            whole_number("--packet-size", self.packet_size, 1, LARGEST_PACKET)
            whole_number("--packet-header", self.packet_header, 0, self.packet_size - 1)

    def named(self, suffix: str) -> known_formats.Format | None:
        """The format that the user names, or else the extension."""
        return (
            known_formats.headerless_named(self.format)
            if self.format
            else known_formats.by_extension(suffix)
        )

    def given(self) -> dict[str, object]:
        return {name: value for name, value in asdict(self).items() if value and name != "guess"}

    @property
    def describe_g726(self) -> bool:
        return bool(self.bits or self.packing or self.dialect)

    def for_g726_only(self) -> InputOptions:
        """Less what is meant for files that say nothing of themselves."""
        return replace(self, format=None, samplerate=None, channels=None)


AS_STATED = InputOptions()
