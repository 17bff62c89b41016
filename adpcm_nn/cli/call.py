"""Talk with another machine, encrypted. With no address, listen and print the command for it."""

import contextlib
import getpass
import os
import re
import shlex
import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from adpcm_nn.cli import live, options
from adpcm_nn.cli.messages import say
from adpcm_nn.errors import CodecError, OptionError

if TYPE_CHECKING:
    from adpcm_nn.rtp.addresses import Address
    from adpcm_nn.rtp.admission import Admission
    from adpcm_nn.rtp.connection import Connection
    from adpcm_nn.rtp.media import Media
    from adpcm_nn.rtp.sender import Sender
    from adpcm_nn.rtp.srtp import CallKey

#: Other users of a machine can read a command's arguments, but not its environment.
KEY_VARIABLE = "ADPCM_NN_KEY"
#: These need not be passed on: two defaults, and a choice that is each listener's own.
_UNSAID = {"samplerate": 8000, "packet_ms": 20, "enhance": False}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("address", nargs="?", metavar="HOST[:PORT]", help="the listener to call")
    add(
        "--listen",
        nargs="?",
        const="",
        metavar="[HOST:]PORT",
        help="this side's address (default: port 5004 to listen, any port to call)",
    )
    add("--plain", action="store_true", help="unencrypted RTP, for other tools; prints the SDP")
    add("--payload", metavar="NAME", help="ADPCM-NN (default), PCMU, PCMA, [AAL2-]G726-16 to -40")
    add("--payload-type", type=int, metavar="N", help="(default: 0 for PCMU, 8 for PCMA, else 96)")
    add("--dialect", choices=options.DIALECTS, help="the other side's G.726 arithmetic")
    add("--jitter", type=float, default=0, metavar="MS", help="delay packets by this on average")
    live.add_arguments(parser, packet_ms=20)


def _addresses(arguments: Namespace) -> tuple[Address, Address | None]:
    """Ours, and the other side's if we call it."""
    from adpcm_nn.rtp.addresses import family_of, is_anywhere, is_this_machine, resolve

    if arguments.address is None:
        return resolve(arguments.listen or ""), None
    peer = resolve(arguments.address)
    if is_anywhere(peer) or not peer[1]:
        raise OptionError(f"give the host and port to call, not {arguments.address!r}")
    if arguments.listen is not None:
        return resolve(arguments.listen, family_of(peer)), peer
    return ((peer[0], 0) if is_this_machine(peer) else resolve("0", family_of(peer))), peer


def _given_key(required: bool) -> str | None:
    """The key from the environment or, if it is `required`, from the keyboard."""
    key = os.environ.get(KEY_VARIABLE) or None
    if key or not required:
        return key
    if not live.is_interactive():
        raise OptionError(
            f"set {KEY_VARIABLE} to the key that the listener printed, or use --plain for "
            "unencrypted RTP"
        )
    try:
        return getpass.getpass("The key that the listener printed: ")
    except EOFError:
        raise OptionError("no key was given") from None


def _codec_words(arguments: Namespace, options: dict[str, object]) -> list[str]:
    words = [word for plugin in arguments.plugin for word in ("--plugin", plugin)]
    for name, value in {"samplerate": arguments.samplerate, **options}.items():
        flag = name.replace("_", "-")
        if value == _UNSAID.get(name):
            continue
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words += [f"--{flag}", f"{value:.12g}" if isinstance(value, float) else str(value)]
    return words


def _for_powershell(word: str) -> str:
    """Within single quotes nothing is special but a single quote, straight or curly."""
    if re.fullmatch(r"[\w.:=/\\-]+", word):
        return word
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"


def invitation(
    address: str, key: str | None, arguments: Namespace, options: dict[str, object]
) -> str:
    """The dialler's command, for this system's shell. With no key, the call is plain."""
    plain = [] if key else ["--plain"]
    words = ["adpcm-nn", "call", address, *plain, *_codec_words(arguments, options)]
    if os.name == "nt":
        # PowerShell keeps a variable, and a later listener would take this key for its own.
        # Only `finally` is run after Ctrl-C.
        line = " ".join(map(_for_powershell, words))
        setting, clearing = f"$env:{KEY_VARIABLE}='{key}'", f"Remove-Item Env:{KEY_VARIABLE}"
        return f"try {{ {setting}; {line} }} finally {{ {clearing} }}" if key else line
    return (f"{KEY_VARIABLE}={key} " if key else "") + shlex.join(words)


def _key(arguments: Namespace, media: Media) -> CallKey | None:
    if arguments.plain:
        return None
    try:
        import adpcm_nn.rtp.srtp as srtp
    except ImportError:
        raise CodecError(
            "an encrypted call needs pyOpenSSL and pylibsrtp: pip install 'adpcm-nn[srtp]'"
        ) from None
    if media.largest_payload > srtp.LARGEST_PAYLOAD_BYTES:
        raise OptionError(
            f"an encrypted packet holds {srtp.LARGEST_PAYLOAD_BYTES} bytes, and these may have "
            f"{media.largest_payload}; lower --packet-ms"
        )
    return srtp.CallKey(_given_key(arguments.address is not None), media.identity)


def _admission(
    connection: Connection, peer: Address | None, key: CallKey | None, sender: Sender
) -> Admission:
    from adpcm_nn.rtp.admission import Dialler, Listener, Plain
    from adpcm_nn.rtp.rtp_packet import Reporter

    transmit, reporter = connection.transmit, Reporter(sender.ssrc, sender.media.samplerate)
    if not key:
        return Plain(transmit, reporter, peer, sender.media.payload_type)
    return Dialler(transmit, reporter, peer, key) if peer else Listener(transmit, reporter, key)


def _announce(
    local: Address, peer: Address | None, key: CallKey | None, media: Media,
    arguments: Namespace, chosen: Any,
) -> None:  # fmt: skip
    """Standard output gets what a script wants: the other side's command, or else the SDP."""
    from adpcm_nn.rtp.addresses import reachable_at, spelled

    address, *others = [peer] if peer else reachable_at(local)
    if not key:
        say("This call is not encrypted, and anyone on the way can listen or join in.")
        # SDP has its own line ends, which Windows must not change.
        sys.stdout.buffer.write(media.sdp(*address[:2]).encode())
        sys.stdout.flush()
    if peer:
        return
    say("On the other machine, run:")
    command = invitation(spelled(address), key.text if key else None, arguments, chosen)
    print(command, file=sys.stdout if key else sys.stderr, flush=True)
    if others:
        say(f"If it cannot reach that address, try {' or '.join(map(spelled, others))}.")


def run(arguments: Namespace) -> int:
    if arguments.list_devices:
        return live.list_devices()
    from adpcm_nn import rtp
    from adpcm_nn.live.call import Call
    from adpcm_nn.live.session import Session
    from adpcm_nn.packets.links import SimulatedNetwork
    from adpcm_nn.rtp.connection import Connection
    from adpcm_nn.rtp.media import Media

    if arguments.record == "-":
        raise OptionError("a call prints to standard output; give --record a file")
    chosen = live.packet_options(arguments)
    chosen |= options.given(arguments, ("payload", "payload_type", "dialect"))
    media = Media(arguments.samplerate, **chosen)
    network = SimulatedNetwork(arguments.loss, arguments.jitter)
    local, peer = _addresses(arguments)
    key = _key(arguments, media)
    hookup, recording = live.prepare(arguments)
    with contextlib.closing(Connection(local, plain=not key)) as connection:
        sender = rtp.Sender(media.samplerate, **chosen)
        receiver = rtp.Receiver(media.samplerate, **chosen)
        admission = _admission(connection, peer, key, sender)
        call = Call(sender, receiver, connection, admission, network)
        duration = arguments.duration
        source = None if recording is None else call.source(recording, duration is not None)
        session = Session(hookup, call.carry, media.samplerate, call.length, source, duration)
        if hookup.microphone:
            say("Use headphones, or the other side hears its own echo. Ctrl-C hangs up.")
        _announce(connection.address, peer, key, media, arguments, chosen)
        with connection.served(admission):
            live.play(session, call.statistics, call.press, arguments)
    call.check(over=True)
    return 0
