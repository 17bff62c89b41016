"""A call's UDP socket, and the two threads that serve it so that the audio callback need not."""

import contextlib
import queue
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator

from adpcm_nn.errors import CodecError
from adpcm_nn.rtp.addresses import Address, family_of, spelled
from adpcm_nn.rtp.admission import Gate

#: Datagrams wait here while the sound device stalls. Beyond this many, the oldest go.
MOST_WAITING = 512
WAKE_S = 0.05


class Line:
    """Neither `outgoing.put` nor `incoming.popleft` ever waits."""

    def __init__(self, local: Address) -> None:
        self.outgoing: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.incoming: deque[bytes] = deque(maxlen=MOST_WAITING)
        self._socket = socket.socket(family_of(local), socket.SOCK_DGRAM)
        try:
            self._socket.bind(local)
        except OSError as error:
            self._socket.close()
            raise CodecError(f"cannot listen at {spelled(local)}: {error.strerror}") from None
        self._socket.settimeout(WAKE_S)
        self.address: Address = self._socket.getsockname()
        #: Why the latest datagram could not be sent. The network may yet come back.
        self.trouble: str | None = None
        self._gate_lock = threading.Lock()
        self._closing = False

    def close(self) -> None:
        self._socket.close()

    def transmit(self, datagram: bytes, address: Address) -> None:
        try:
            self._socket.sendto(datagram, address)
            self.trouble = None
        except OSError as error:
            self.trouble = error.strerror

    def _keep_sending(self, gate: Gate) -> None:
        while not (self._closing and self.outgoing.empty()):
            with contextlib.suppress(queue.Empty):
                datagram = self.outgoing.get(timeout=WAKE_S)
                with self._gate_lock:
                    gate.send(datagram, time.monotonic())
            with self._gate_lock:
                gate.tick(time.monotonic())

    def _keep_receiving(self, gate: Gate) -> None:
        while not self._closing:
            # Besides timing out, Windows reports here that an earlier datagram found nobody.
            with contextlib.suppress(OSError):
                datagram, source = self._socket.recvfrom(65536)
                with self._gate_lock:
                    admitted = gate.admit(datagram, source, time.monotonic())
                if admitted:
                    self.incoming.append(admitted)

    @contextlib.contextmanager
    def served(self, gate: Gate) -> Iterator[None]:
        threads = [
            threading.Thread(target=job, args=[gate], daemon=True)
            for job in (self._keep_sending, self._keep_receiving)
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._closing = True
            for thread in threads:
                thread.join()
