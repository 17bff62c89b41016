"""Sound devices and the microphone loopback."""
