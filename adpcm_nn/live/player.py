"""Plays a recording through a sound device."""

import numpy as np

from adpcm_nn.files.audio import Audio, as_int16, mixed_to_mono, resampled
from adpcm_nn.files.report import Progress
from adpcm_nn.live.devices import DeviceError, c_libraries_hushed, hook_up, portaudio

# The device holds this much, which covers the decoding of the next block. It is given this much
# at a time, since Ctrl-C has to wait for a write.
BUFFER_S, WRITE_S = 0.5, 0.1


def play(audio: Audio, device: str | None, progress: Progress) -> float:
    """Returns the seconds that were played, once they have been. Raises DeviceError."""
    with c_libraries_hushed():
        sounddevice = portaudio()
        samplerate, _, speaker = hook_up(None, device, False, audio.samplerate, insist=False)
        most_channels = sounddevice.query_devices(speaker.number)["max_output_channels"]
    if audio.channels > min(most_channels, 2):  # Few devices have loudspeakers for more than two.
        audio = mixed_to_mono(audio)
    audio, channels = as_int16(resampled(audio, samplerate)), max(audio.channels, speaker.channels)
    played, piece = 0, round(WRITE_S * samplerate)
    try:
        with c_libraries_hushed():
            stream = sounddevice.OutputStream(
                samplerate,
                device=speaker.number,
                channels=channels,
                dtype="int16",
                latency=BUFFER_S,
            )
        try:
            stream.start()
            for block in audio.blocks:
                for start in range(0, len(block), piece):
                    pcm = block[start : start + piece]
                    stream.write(np.ascontiguousarray(np.broadcast_to(pcm, (len(pcm), channels))))
                    played += len(pcm)
                    progress(played, audio.length)
            stream.stop(ignore_errors=False)  # This waits for the end, and closing does not.
        finally:
            stream.close()
    except sounddevice.PortAudioError as error:
        raise DeviceError(f"cannot play through {speaker.name}: {error.args[0]}") from None
    return played / samplerate
