"""Writes audio for other programs: WAV, FLAC and the like, MP3, Opus and AAC, or with no header."""

import contextlib
import os
import shutil
import struct
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
import soundfile

from adpcm_nn.errors import CodecError, OptionError
from adpcm_nn.files import known_formats, riff
from adpcm_nn.files.audio import LAWS, Audio, as_int16, for_telephone, resampled
from adpcm_nn.files.destination import can_rewind
from adpcm_nn.files.readers.sndfile import sound_file
from adpcm_nn.files.report import Tally, note_lost

#: FFmpeg's container and encoder for each lossy format, and the most kbit/s for each channel.
LOSSY = {
    "MP3": ("mp3", "libmp3lame", 96),
    "OPUS": ("opus", "libopus", 64),
    "M4A": ("ipod", "aac", 96),
}
# Up to that, they get this many bits a sample, which adds little to what the first codec lost.
_LOSSY_BITS = 4
_FFMPEG_TAGS = {"tracknumber": "track"}
_ALIASES = {"": "WAV", "WAVE": "WAV", "AIF": "AIFF", "SND": "AU", "SF": "IRCAM", "SPH": "NIST"}
# Beyond this a WAV file's sizes overflow, and it has to be RF64.
_MOST_WAVE_BYTES = riff.UNKNOWN_SIZE - (1 << 22)
_WAVE_TAGS = {None: 1, "a": 6, "mu": 7}
_AU_ENCODINGS = {"mu": 1, "a": 27}
_EXTENSIBLE_GUID = bytes.fromhex("000000001000800000aa00389b71")
_SOUNDFILE_TAGS = (*riff.TAG_CHUNKS, "license")


def format_for(name: str | Path) -> str:
    """The format that an output's extension asks for: soundfile's name, or a headerless one's."""
    suffix = Path(name).suffix
    if (kind := known_formats.by_extension(suffix)) and kind.encoding in ("PCM_16", *LAWS):
        return kind.name
    chosen = _ALIASES.get(suffix[1:].upper(), suffix[1:].upper())
    # SD2 is two files.
    if chosen == "SD2" or not (chosen in LOSSY or soundfile.check_format(chosen, "PCM_16")):
        raise OptionError(
            f"cannot write {suffix}: use wav, flac, mp3, opus, m4a, aiff, au, raw, sln, ul or al"
        )
    return chosen


def _write_plain(
    file: BinaryIO,
    audio: Audio,
    header: Callable[[int | None], bytes],
    byte_order: Literal["<", ">"] = "<",
) -> Tally:
    """Unlike libsndfile, this needs no seeking, and so can feed a pipe as the audio comes."""
    tally = Tally(audio.samplerate)
    tally.send(file, header(audio.length))
    for block in audio.blocks:
        tally.send(file, block.astype(block.dtype.newbyteorder(byte_order), copy=False).tobytes())
        tally.length += len(block)
    if can_rewind(file):
        file.seek(0)
        file.write(header(tally.length))
        file.seek(0, os.SEEK_END)
    return tally


def _wave_width(audio: Audio) -> int:
    return audio.channels * (1 if audio.law or audio.encoding == "PCM_U8" else 2)


def wave_header(audio: Audio, length: int | None) -> bytes:
    """All that we write before `length` samples: their format, the tags and any other chunks."""
    width, tag = _wave_width(audio), _WAVE_TAGS[audio.law]
    bits, mask = 8 * width // audio.channels, riff.channel_mask(audio.chunks, audio.channels)
    byte_rate = min(audio.samplerate * width, riff.UNKNOWN_SIZE)
    layout = (riff.EXTENSIBLE if mask else tag, audio.channels, audio.samplerate, byte_rate)
    fields = struct.pack("<HHIIHH", *layout, width, bits)
    if mask:
        fields += struct.pack("<HHIH", 22, bits, mask, tag) + _EXTENSIBLE_GUID
    elif audio.law:  # All but linear PCM state the size of further fields, and their length.
        fields += bytes(2)
    chunks = [riff.chunk(b"fmt ", fields)]
    if audio.law:
        chunks.append(riff.chunk(b"fact", struct.pack("<I", min(length or 0, riff.UNKNOWN_SIZE))))
    if not any(each.is_info for each in audio.chunks):
        chunks.append(riff.pack_tags(audio.tags))
    chunks += (riff.chunk(*each) for each in audio.chunks if each.name != b"fmt ")
    return riff.pack_header(b"".join(chunks), length and length * width)


def _as_wave_samples(audio: Audio) -> Audio:
    if audio.law or audio.encoding != "PCM_U8":
        return audio if audio.law else as_int16(audio)
    return replace(audio, blocks=(((each >> 8) + 128).astype(np.uint8) for each in audio.blocks))


def _write_wave(file: BinaryIO, audio: Audio) -> Tally:
    tally = _write_plain(file, _as_wave_samples(audio), lambda length: wave_header(audio, length))
    if tally.size % 2 and can_rewind(file):
        tally.send(file, b"\0")
    has_info = any(each.is_info for each in audio.chunks)
    note_lost(audio, filter(None if has_info else riff.tag_chunk, audio.tags), keeps_chunks=True)
    return tally


def _restore_wave(file: BinaryIO, audio: Audio, wrapper: riff.Wrapper) -> Tally:
    """The very file that a lossless stream was made from."""
    byte_order: Literal["<", ">"] = ">" if wrapper.head.startswith(b"RIFX") else "<"
    tally = _write_plain(file, _as_wave_samples(audio), lambda _: wrapper.head, byte_order)
    tally.send(file, wrapper.tail)
    if tally.length * _wave_width(audio) != wrapper.size:
        audio.faults.append("its audio is not as long as the WAV header that was kept with it says")
    return tally


def _write_g711_au(file: BinaryIO, audio: Audio, law: str) -> Tally:
    def header(length: int | None) -> bytes:
        size = length and length * audio.channels
        return riff.pack_au_header(_AU_ENCODINGS[law], audio.samplerate, audio.channels, size)

    note_lost(audio, ())
    return _write_plain(file, audio, header)


def _write_headerless(file: BinaryIO, audio: Audio, kind: known_formats.Format) -> Tally:
    from adpcm_nn import g711

    law = LAWS.get(kind.encoding or "")
    if law and law == audio.law:  # The very same octets, whatever their rate and channels.
        if (audio.samplerate, audio.channels) != (kind.samplerate, 1):
            audio.notes.append(
                f"the output needs --input-rate {audio.samplerate} "
                f"--input-channels {audio.channels} to be read"
            )
    else:
        if kind.samplerate:
            audio = for_telephone(audio, kind.samplerate, f".{kind.name}")
        audio = as_int16(audio)
        if law:
            octets = (g711.encode(block, law=law) for block in audio.blocks)
            audio = replace(audio, blocks=(np.frombuffer(each, np.uint8) for each in octets))
    note_lost(audio, ())
    return _write_plain(file, audio, lambda length: b"")


def _check_room(file: BinaryIO) -> None:
    """Raise the OSError of a full disk, which libsndfile overlooks as it closes a FLAC file."""
    size = os.lseek(file.fileno(), 0, os.SEEK_END)
    os.write(file.fileno(), b"\0")
    os.ftruncate(file.fileno(), size)


def _check_written(file: BinaryIO, audio: Audio, length: int, format_name: str) -> None:
    """libsndfile writes what a format cannot hold, such as a high rate, and does not say so."""
    try:
        with sound_file(file) as sound:
            found = (sound.samplerate, sound.channels, sound.frames)
            note_lost(audio, sound.copy_metadata())
    except soundfile.LibsndfileError:
        found = None
    if found != (audio.samplerate, audio.channels, length):
        raise CodecError(
            f"{format_name} cannot hold {length} samples at {audio.samplerate} Hz; use .wav"
        )


def _write_container(file: BinaryIO, audio: Audio, format_name: str) -> Tally:
    layout = {"samplerate": audio.samplerate, "channels": audio.channels, "subtype": "PCM_16"}
    try:
        with sound_file(file, "w", format=format_name, **layout) as sound:
            for tag, text in audio.tags.items():
                if tag in _SOUNDFILE_TAGS:
                    with contextlib.suppress(soundfile.LibsndfileError):  # Noted once read back.
                        setattr(sound, tag, text)
            for block in as_int16(audio).blocks:
                sound.write(block)
            length = int(sound.frames)
    except (soundfile.LibsndfileError, AssertionError) as error:  # It asserts on a short write.
        _check_room(file)
        raise CodecError(
            f"cannot write this audio as {format_name} ({getattr(error, 'error_string', error)})"
        ) from None
    _check_room(file)
    _check_written(file, audio, length, format_name)
    return Tally(audio.samplerate, length, os.fstat(file.fileno()).st_size)


def _write_flac(file: BinaryIO, audio: Audio) -> Tally:
    """libsndfile knows ten tags and FFmpeg renames some, so their block is made here."""
    texts = [f"{tag}={text}".encode() for tag, text in audio.tags.items() if "=" not in tag]
    block = struct.pack("<II", 0, len(texts))  # No vendor is named.
    block += b"".join(struct.pack("<I", len(text)) + text for text in texts)
    if len(block) >= 1 << 24:
        raise CodecError("FLAC cannot hold 16 MB of tags")
    with tempfile.TemporaryFile(buffering=0) as spool:
        tally = _write_container(spool, replace(audio, tags={}), "FLAC")
        spool.seek(0)
        file.write(spool.read(42))  # The magic, and the block that describes the audio.
        last = False
        while not last:  # Any others, each opening with whether it is the last, and its size.
            (opening,) = struct.unpack(">I", spool.read(4))
            last = bool(opening >> 31)
            spool.seek(opening & 0xFFFFFF, os.SEEK_CUR)
        file.write(struct.pack(">I", 0x84 << 24 | len(block)) + block)
        size = 46 + len(block) + tally.size - spool.tell()
        shutil.copyfileobj(spool, file)
    note_lost(replace(audio, chunks=[]), (tag for tag in audio.tags if "=" not in tag))
    return replace(tally, size=size)


def _with_whole_delay(packets: list[Any], format_name: str) -> list[Any]:
    """FFmpeg's MP3 header takes the delay from the first packet, and under 32 kHz it spans two."""
    for packet in packets if format_name == "MP3" else ():
        if packet.pts < -packet.duration and (skip := packet.get_sidedata("skip_samples")):
            skip.update(struct.pack("<I", -packet.pts) + bytes(skip)[4:])
            packet.set_sidedata(skip)
    return packets


def _write_lossy(file: BinaryIO, audio: Audio, format_name: str) -> Tally:
    import av

    from adpcm_nn.files.readers.ffmpeg import container_of, tags_of

    muxer, encoder, most_kbps = LOSSY[format_name]
    rates = sorted(av.Codec(encoder, "w").audio_rates)
    rate = next((each for each in rates if each >= audio.samplerate), rates[-1])
    if rate != audio.samplerate:
        audio.notes.append(f"converted from {audio.samplerate} to {rate} Hz for {format_name}")
    audio, length = as_int16(resampled(audio, rate)), 0
    bitrate = min(_LOSSY_BITS * rate, 1000 * most_kbps) * audio.channels
    try:
        layout = av.AudioLayout(f"{audio.channels}c")
        with container_of(file, "w", muxer) as container:
            container.metadata.update({_FFMPEG_TAGS.get(t, t): v for t, v in audio.tags.items()})
            stream = container.add_stream(encoder, rate, layout=layout)
            stream.codec_context.bit_rate = bitrate
            for block in filter(len, audio.blocks):
                samples = np.ascontiguousarray(block).reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(samples, "s16", layout)
                frame.sample_rate, frame.pts = rate, length
                container.mux(_with_whole_delay(stream.encode(frame), format_name))
                length += len(block)
            if not length:
                raise CodecError(f"{format_name} cannot hold 0 samples; use .wav")
            container.mux(_with_whole_delay(stream.encode(None), format_name))
        _check_room(file)
        with container_of(file) as container:
            note_lost(audio, tags_of(container))
    except CodecError:
        raise
    except av.FFmpegError, ValueError:
        _check_room(file)
        raise CodecError(f"{format_name} cannot hold {audio.channels} channels; use .wav") from None
    return Tally(rate, length, os.fstat(file.fileno()).st_size)


def write_audio(file: BinaryIO, audio: Audio, format_name: str) -> Tally:
    """Write 16-bit samples. G.711 octets, and 8-bit audio in WAV, stay so where they can."""
    if format_name.islower():
        return _write_headerless(file, audio, known_formats.headerless_named(format_name))
    if format_name == "AU" and audio.law:
        return _write_g711_au(file, audio, audio.law)
    if format_name == "WAV":
        size, wrapper = _wave_width(audio) * (audio.length or 0), audio.wrapper
        if audio.restored and wrapper and wrapper.size and size in (0, wrapper.size):
            return _restore_wave(file, audio, wrapper)
        if size <= _MOST_WAVE_BYTES or not can_rewind(file):
            return _write_wave(file, audio)
        format_name = "RF64"
    if format_name == "FLAC" and audio.tags:
        return _write_flac(file, audio)
    write = _write_lossy if format_name in LOSSY else _write_container
    if can_rewind(file):
        return write(file, audio, format_name)
    with tempfile.TemporaryFile(buffering=0) as spool:
        tally = write(spool, audio, format_name)
        spool.seek(0)
        shutil.copyfileobj(spool, file)
    return tally
