"""Finding sound devices, and a format that they accept."""

import contextlib
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from adpcm_nn.errors import CodecError

LIST_THEM = "see adpcm-nn loopback --list-devices"
COMMON_SAMPLERATES = (48000, 44100)
#: Windows' oldest host API, and its default, keeps only this much of a name.
MME_NAME_LENGTH = 31
STANDARD_ERROR = 2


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


@contextlib.contextmanager
def c_libraries_hushed() -> Iterator[None]:
    """Hide what PortAudio and ALSA print for their developers. Python's own messages go on."""
    sys.stderr.flush()
    with (
        open(os.dup(STANDARD_ERROR), "w", 1, sys.stderr.encoding, "backslashreplace") as ours,
        open(os.devnull, "wb") as nothing,
        contextlib.redirect_stderr(ours),
    ):
        os.dup2(nothing.fileno(), STANDARD_ERROR)
        try:
            yield
        finally:
            os.dup2(ours.fileno(), STANDARD_ERROR)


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


def host_api(device: dict[str, Any]) -> str:
    """The system interface through which PortAudio reaches a device. Windows has four or five."""
    return str(portaudio().query_hostapis(device["hostapi"])["name"])


def _is_cut_from(short: dict[str, Any], name: str) -> bool:
    """Whether the device may have that name, but that its host API has cut it short."""
    cut = host_api(short) == "MME" and len(short["name"]) == MME_NAME_LENGTH
    return cut and name.lower().startswith(short["name"].lower())


def _named(devices: list[dict[str, Any]], wanted: str) -> list[dict[str, Any]]:
    """The devices with that name, or else with it as part of theirs, under every host API."""
    found = [device for device in devices if wanted.lower() == device["name"].lower()]
    found = found or [device for device in devices if wanted.lower() in device["name"].lower()]
    cut = [
        device
        for device in devices
        if device not in found and any(_is_cut_from(device, each["name"]) for each in found)
    ]
    # Two names may be cut to the same, and then there is no telling which is which.
    distinct = [each for each in cut if [other["name"] for other in cut].count(each["name"]) == 1]
    return sorted(found + distinct, key=lambda device: device["index"])


def _are_several(found: list[dict[str, Any]]) -> bool:
    """Whether these are different devices, and not one under several host APIs."""
    names = {(device["hostapi"], device["name"]) for device in found}
    return len(names) > len({device["hostapi"] for device in found})


def _find(wanted: str | None, kind: str) -> list[dict[str, Any]]:
    """The "input" or "output" device with that number or part of a name, or the default.

    It is given once for each host API that reaches it.
    """
    devices = [device for device in all_devices() if device[f"max_{kind}_channels"]]
    if wanted is None or wanted.isdecimal():
        number = portaudio().default.device[kind] if wanted is None else int(wanted)
        found = [device for device in devices if device["index"] == number]
    else:
        found = _named(devices, wanted)
    if not found:
        what = f"no default {kind} device" if wanted is None else f"no {kind} device {wanted!r}"
        raise DeviceError(
            f"there is {what}; {LIST_THEM}{', or use --input FILE' * (kind == 'input')}"
        )
    # Kernel streaming lists one device's pins under names of their own, so it has no say.
    if _are_several([each for each in found if host_api(each) != "Windows WDM-KS"] or found):
        names = ", ".join(f"{each['index']} ({each['name']}, {host_api(each)})" for each in found)
        raise DeviceError(f"{wanted!r} fits several {kind} devices: {names}; give the number")
    return found


def _pair(microphone: str | None, speaker: str | None) -> dict[str, dict[str, Any]]:
    """PortAudio opens two devices as one stream only if they are under the same host API."""
    wanted = {"output": speaker, "input": microphone}
    found = {kind: _find(name, kind) for kind, name in wanted.items()}
    for kind, name in wanted.items():
        if name is None:  # Each host API has its own default.
            numbers = [api[f"default_{kind}_device"] for api in portaudio().query_hostapis()]
            found[kind] += [device for device in all_devices() if device["index"] in numbers]
    for output, source in itertools.product(found["output"], found["input"]):
        if output["hostapi"] == source["hostapi"]:
            return {"output": output, "input": source}
    names = " and ".join(f"{each['name']} ({host_api(each)})" for each, *_ in found.values())
    raise DeviceError(f"{names} are under different host APIs; {LIST_THEM}")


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
    devices = _pair(microphone, speaker) if listens else {"output": _find(speaker, "output")[0]}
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
