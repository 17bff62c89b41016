"""Finding sound devices, and a format that they accept."""

from collections.abc import Callable
from typing import Any, NamedTuple

from adpcm_nn.errors import CodecError

LIST_THEM = "see adpcm-nn loopback --list-devices"
COMMON_SAMPLERATES = (48000, 44100)


class DeviceError(CodecError):
    """There is no sound device to use, or it has stopped working."""


class Port(NamedTuple):
    """A device in one direction."""

    number: int
    name: str
    channels: int


class Hookup(NamedTuple):
    samplerate: int
    #: None when a file takes the microphone's place.
    microphone: Port | None
    speaker: Port


def portaudio() -> Any:
    """The sounddevice module, which cannot even be imported without PortAudio."""
    try:
        import sounddevice
    except OSError:
        raise DeviceError(
            "live audio needs PortAudio: apt install libportaudio2, or your system's equivalent"
        ) from None
    except Exception as error:  # Its own error class, which went with the failed import.
        raise DeviceError(
            f"PortAudio did not start ({error}); check that the sound server is running"
        ) from None
    return sounddevice


def all_devices() -> list[dict[str, Any]]:
    devices = list(portaudio().query_devices())
    if not devices:
        raise DeviceError(
            "there is no sound device; plug one in, or check that the sound server is running"
        )
    return devices


def _find(wanted: str | None, kind: str) -> dict[str, Any]:
    """The "input" or "output" device with that number or part of a name, or the default."""
    devices = [device for device in all_devices() if device[f"max_{kind}_channels"]]
    if wanted is None:
        found = [
            device for device in devices if device["index"] == portaudio().default.device[kind]
        ]
    elif wanted.isdecimal():
        found = [device for device in devices if device["index"] == int(wanted)]
    else:
        found = [device for device in devices if wanted.lower() in device["name"].lower()]
        found = [device for device in found if wanted.lower() == device["name"].lower()] or found
    if not found:
        what = f"no default {kind} device" if wanted is None else f"no {kind} device {wanted!r}"
        raise DeviceError(
            f"there is {what}; {LIST_THEM}{', or use --input FILE' * (kind == 'input')}"
        )
    # One name twice is one device under two host APIs.
    if len({device["name"] for device in found}) > 1:
        names = ", ".join(f"{device['index']} ({device['name']})" for device in found)
        raise DeviceError(f"{wanted!r} fits several {kind} devices: {names}; give the number")
    return found[0]


def _port(device: dict[str, Any], kind: str, samplerate: int) -> Port | None:
    check: Callable[..., None] = getattr(portaudio(), f"check_{kind}_settings")
    for channels in (1, 2, device[f"max_{kind}_channels"]):
        try:
            check(device["index"], channels, "int16", samplerate=samplerate)
        except portaudio().PortAudioError:
            continue
        return Port(device["index"], device["name"], channels)
    return None


def hook_up(
    microphone: str | None, speaker: str | None, listens: bool, samplerate: int, insist: bool
) -> Hookup:
    """The devices at `samplerate`, or unless we `insist`, at another rate if they refuse it."""
    devices = {"output": _find(speaker, "output")} | (
        {"input": _find(microphone, "input")} if listens else {}
    )
    others = [
        *COMMON_SAMPLERATES,
        *(round(device["default_samplerate"]) for device in devices.values()),
    ]
    for rate in dict.fromkeys([samplerate, *others * (not insist)]):
        ports = {kind: _port(device, kind, rate) for kind, device in devices.items()}
        if all(ports.values()) and ports["output"]:
            return Hookup(rate, ports.get("input"), ports["output"])
    names = " and ".join(dict.fromkeys(device["name"] for device in devices.values()))
    raise DeviceError(
        f"cannot open {names} at {f'{samplerate} Hz' if insist else 'any usual sample rate'}; "
        f"is it in use? {LIST_THEM}"
    )
