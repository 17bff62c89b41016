"""ADPCM speech coding with recurrent neural predictors.

    data = adpcm_nn.encode(pcm, 8000)
    pcm, samplerate = adpcm_nn.decode(data)

Each name is imported when it is first used, so importing the package does not even load NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adpcm_nn import g711 as g711
    from adpcm_nn import g726 as g726
    from adpcm_nn import rtp as rtp
    from adpcm_nn.errors import CodecError as CodecError
    from adpcm_nn.errors import DamageError as DamageError
    from adpcm_nn.errors import FormatError as FormatError
    from adpcm_nn.errors import OptionError as OptionError
    from adpcm_nn.evaluation.checker import check_predictor as check_predictor
    from adpcm_nn.evaluation.comparison import compare as compare
    from adpcm_nn.evaluation.gain import prediction_gain as prediction_gain
    from adpcm_nn.files.api import info as info
    from adpcm_nn.files.api import read as read
    from adpcm_nn.files.api import write as write
    from adpcm_nn.kernels.compiler import kernel as kernel
    from adpcm_nn.packets.decoder import PacketDecoder as PacketDecoder
    from adpcm_nn.packets.encoder import PacketEncoder as PacketEncoder
    from adpcm_nn.plugins import load_plugin as load_plugin
    from adpcm_nn.predictors.base import Predictor as Predictor
    from adpcm_nn.predictors.base import option as option
    from adpcm_nn.streams.decoder import Decoder as Decoder
    from adpcm_nn.streams.decoder import decode as decode
    from adpcm_nn.streams.encoder import Encoder as Encoder
    from adpcm_nn.streams.encoder import encode as encode
    from adpcm_nn.streams.tracing import Trace as Trace
    from adpcm_nn.streams.tracing import trace as trace

__version__ = "2.0.0"

_MODULES = ("g711", "g726", "rtp")
_NAMES = {
    "errors": ("CodecError", "DamageError", "FormatError", "OptionError"),
    "evaluation.checker": ("check_predictor",),
    "evaluation.comparison": ("compare",),
    "evaluation.gain": ("prediction_gain",),
    "files.api": ("info", "read", "write"),
    "kernels.compiler": ("kernel",),
    "predictors.base": ("Predictor", "option"),
    "plugins": ("load_plugin",),
    "streams.decoder": ("Decoder", "decode"),
    "streams.encoder": ("Encoder", "encode"),
    "streams.tracing": ("Trace", "trace"),
    "packets.decoder": ("PacketDecoder",),
    "packets.encoder": ("PacketEncoder",),
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names}
__all__ = [*_MODULES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *globals()})
