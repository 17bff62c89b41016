"""What `loopback` and `call` share: their options, their devices, and running on them."""

import contextlib
import math
import signal
import sys
import time
from argparse import ArgumentParser, Namespace
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from adpcm_nn.cli import options
from adpcm_nn.cli.messages import print_table, say
from adpcm_nn.errors import CodecError, OptionError
from adpcm_nn.files.destination import check_destination, destination, refuse_overwriting
from adpcm_nn.live.devices import c_libraries_hushed

if TYPE_CHECKING:
    from adpcm_nn.live.devices import Hookup
    from adpcm_nn.live.meters import Meters, Readout
    from adpcm_nn.live.session import Session
    from adpcm_nn.pcm import Pcm

#: An input file is held in memory, since the callback cannot read it.
LONGEST_INPUT_S = 3600
REFRESH_S = 0.1
_PACKET_OPTIONS = ("packet_ms", "packet_bytes", "max_packet_bytes", "expected_loss", "split")


def add_arguments(parser: ArgumentParser, packet_ms: float) -> None:
    options.add_codec(parser)
    group = parser.add_argument_group("packets")
    add = group.add_argument
    add("--samplerate", type=int, default=8000, metavar="HZ", help="the codec's (default: 8000)")
    add("--packet-ms", type=float, default=packet_ms, metavar="MS", help=f"(default: {packet_ms})")
    add("--packet-bytes", type=int, metavar="N", help="make every packet exactly this long")
    add("--max-packet-bytes", type=int, metavar="N", help="make none longer than this")
    add("--expected-loss", type=float, metavar="PERCENT", help="the loss to prepare for")
    add("--split", type=int, metavar="HZ", help="code up to here, and describe the rest")
    add("--redundancy", action="store_true", help="add a coarse copy of each packet to the next")
    add("--dtx", action="store_true", help="send next to nothing in pauses")
    add("--no-enhance", action="store_true", help="play the decoder's exact samples")
    add("--loss", type=float, default=0, metavar="PERCENT", help="lose packets on purpose")
    parser.add_argument("--duration", type=float, metavar="S", help="stop after this long")
    parser.add_argument("--input", metavar="FILE", help="play this in place of the microphone")
    parser.add_argument("--record", metavar="FILE", help="save what is played")
    options.add_force(parser)
    add = parser.add_argument_group("devices, by number or part of a name").add_argument
    add("--list-devices", action="store_true", help="list them and stop")
    add("--device", help="both microphone and speaker")
    add("--input-device", metavar="DEVICE")
    add("--output-device", metavar="DEVICE")
    add("--device-samplerate", type=int, metavar="HZ", help="(default: one that works)")
    options.add_input(parser)


def packet_options(arguments: Namespace) -> Any:
    """The `PacketOptions` that the user gave."""
    switches = {name: True for name in ("redundancy", "dtx") if getattr(arguments, name)}
    exact = {"enhance": False} if arguments.no_enhance else {}
    return options.given(arguments, (*options.CODEC, *_PACKET_OPTIONS)) | switches | exact


def list_devices() -> int:
    from adpcm_nn.live.devices import all_devices, host_api

    rows = [
        (
            f"{each['index']}  {each['name']}",
            host_api(each),
            str(each["max_input_channels"]),
            str(each["max_output_channels"]),
            f"{each['default_samplerate']:.0f}",
        )
        for each in all_devices()
    ]
    print_table(("device", "host API", "inputs", "outputs", "Hz"), rows)
    return 0


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def _read_input(arguments: Namespace, duration: int) -> Pcm:
    from adpcm_nn.files.audio_reader import read_recording

    stated = options.input_options(arguments)
    longest = LONGEST_INPUT_S * arguments.samplerate
    try:
        most = int(min(duration or math.inf, longest + 1))
        recording, _, remarks = read_recording(arguments.input, arguments.samplerate, most, stated)
    except CodecError as error:
        raise CodecError(f"{arguments.input}: {error}") from None
    if len(recording) > longest:
        raise OptionError(
            f"--input plays up to {LONGEST_INPUT_S} s; give a shorter file or --duration"
        )
    for remark in remarks:
        say(f"adpcm-nn: {arguments.input}: {remark}")
    return recording


def prepare(arguments: Namespace) -> tuple[Hookup, Pcm | None]:
    """Check the files, and give the devices and the input file's samples."""
    from adpcm_nn.files.audio_writer import format_for
    from adpcm_nn.live.devices import hook_up
    from adpcm_nn.option_checks import live_samplerate, seconds_as_samples

    if arguments.record:
        refuse_overwriting([arguments.input] if arguments.input else [], [arguments.record])
        check_destination(arguments.record, arguments.force)
        format_for(arguments.record)
    duration = seconds_as_samples("duration", arguments.duration or 0, arguments.samplerate)
    insisted = arguments.device_samplerate
    device_rate = live_samplerate("device-samplerate", insisted or arguments.samplerate)
    recording = _read_input(arguments, duration) if arguments.input else None
    microphone = arguments.input_device or arguments.device
    speaker = arguments.output_device or arguments.device
    return hook_up(microphone, speaker, recording is None, device_rate, bool(insisted)), recording


def play(
    session: Session,
    statistics: Callable[[Meters], Readout],
    press: Callable[[str], None],
    arguments: Namespace,
) -> None:
    """Run the session to its end, record it if asked, and say how it went."""
    from adpcm_nn.files.audio import Audio
    from adpcm_nn.files.audio_writer import format_for, write_audio

    meters, said = session.meters, ""

    def tell(shown: Readout, seconds: float) -> str:
        nonlocal said
        if shown.news != said:
            say(said := shown.news)
        time.sleep(seconds)
        return ""

    def wait() -> None:
        for key in show(statistics(meters), REFRESH_S):
            if key == "q":
                session.stop()
            press(key)

    with c_libraries_hushed(), contextlib.ExitStack() as stack:
        # What would have interrupted us now ends the run cleanly.
        for number in signal.valid_signals():
            if signal.getsignal(number) is signal.default_int_handler:
                usual = signal.signal(number, lambda *_: session.stop())
                stack.callback(signal.signal, number, usual)
        record = arguments.record
        file = stack.enter_context(destination(record, arguments.force)) if record else None
        show: Callable[[Readout, float], str] = tell
        if is_interactive():
            from adpcm_nn.live.view import live_view

            show = stack.enter_context(live_view(session))
        played = stack.enter_context(contextlib.closing(session.run(wait)))
        if file:
            write_audio(file, Audio(arguments.samplerate, 1, played), format_for(record))
        else:
            deque(played, maxlen=0)
        if session.failure and not meters.blocks:
            raise session.failure
    shown = statistics(meters)
    say(
        f"{shown.label}: {meters.blocks * meters.block_s:.1f} s, {shown.summary}, "
        f"{meters.dropouts} dropouts, latency {1000 * (session.latency_s + shown.delay_s):.0f} ms, "
        f"load at the 99th percentile {meters.callback_load.percentile(99):.1%} "
        f"(codec {meters.codec_load.percentile(99):.1%})"
    )
    if session.failure:
        raise session.failure
