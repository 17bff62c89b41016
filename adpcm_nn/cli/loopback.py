"""Hear the codec live: microphone to packets to speaker."""

from argparse import ArgumentParser, Namespace

from adpcm_nn.cli import live
from adpcm_nn.cli.messages import say


def add_arguments(parser: ArgumentParser) -> None:
    live.add_arguments(parser, packet_ms=10)
    parser.add_argument("--bypass", action="store_true", help="start with no codec")


def run(arguments: Namespace) -> int:
    if arguments.list_devices:
        return live.list_devices()
    from adpcm_nn.live.loopback import Loopback
    from adpcm_nn.live.session import Session, blocks_of
    from adpcm_nn.packets.encoder import PacketEncoder
    from adpcm_nn.packets.links import losses
    from adpcm_nn.packets.options import packet_settings

    samplerate, chosen = arguments.samplerate, live.packet_options(arguments)
    packet_settings(samplerate, chosen, PacketEncoder.header_bytes)  # Checks the options.
    lost = losses(arguments.loss)
    hookup, recording = live.prepare(arguments)
    if hookup.microphone:
        say("Use headphones: through a loudspeaker the sound feeds back. Ctrl-C stops.")
    loopback = Loopback(samplerate, chosen, lost if arguments.loss else None, arguments.bypass)
    length = loopback.length
    source = None if recording is None else blocks_of(recording, length, loopback.delay_blocks)
    session = Session(hookup, loopback.carry, samplerate, length, source, arguments.duration)
    live.play(session, loopback.statistics, loopback.press, arguments)
    return 0
