"""What a listener prints for the other side to run, and how that side gets the key."""

import getpass
import os
import re
import shlex
from argparse import Namespace

from adpcm_nn.cli import live
from adpcm_nn.errors import OptionError

#: Other users of a machine can read a command's arguments, but not its environment.
KEY_VARIABLE = "ADPCM_NN_KEY"
#: These need not be passed on: two defaults, and a choice that is each listener's own.
_UNSAID = {"samplerate": 8000, "packet_ms": 20, "enhance": False}


def given_key(required: bool) -> str | None:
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


def command(address: str, key: str | None, arguments: Namespace, options: dict[str, object]) -> str:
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
