"""A call's UDP socket, and the two threads that serve it so that the audio callback need not."""

import contextlib
import queue
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator

from adpcm_nn.errors import CodecError
from adpcm_nn.rtp.addresses import Address, family_of, spelled
from adpcm_nn.rtp.admission import Admission
from adpcm_nn.rtp.rtp_packet import is_rtcp

#: Datagrams wait here while the sound device stalls. Beyond this many, the oldest go.
MOST_WAITING = 1024
WAKE_S = 0.05


def _bound(address: Address) -> socket.socket:
    with contextlib.ExitStack() as stack:
        bound = stack.enter_context(socket.socket(family_of(address), socket.SOCK_DGRAM))
        bound.bind(address)
        bound.settimeout(WAKE_S)
        stack.pop_all()
        return bound


class Connection:
    """Neither `outgoing.put` nor `incoming.popleft` ever waits.

    Other tools send RTCP to the port above the audio's, so a `plain` one takes that too if it can.
    """

    def __init__(self, local: Address, plain: bool) -> None:
        self.outgoing: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.incoming: deque[bytes] = deque(maxlen=MOST_WAITING)
        try:
            self._sockets = [_bound(local)]
        except OSError as error:
            raise CodecError(f"cannot listen at {spelled(local)}: {error.strerror}") from None
        self.address: Address = self._sockets[0].getsockname()
        if plain:
            with contextlib.suppress(OSError, OverflowError):
                self._sockets.append(_bound((local[0], self.address[1] + 1, *local[2:])))
        #: Why the latest datagram could not be sent. The network may yet come back.
        self.trouble: str | None = None
        self._lock = threading.Lock()
        self._closing = False

    def close(self) -> None:
        for each in self._sockets:
            each.close()

    def transmit(self, datagram: bytes, address: Address) -> None:
        try:
            self._sockets[0].sendto(datagram, address)
            self.trouble = None
        except OSError as error:
            self.trouble = error.strerror

    def _keep_sending(self, admission: Admission) -> None:
        while not (self._closing and self.outgoing.empty()):
            with contextlib.suppress(queue.Empty):
                datagram = self.outgoing.get(timeout=WAKE_S)
                with self._lock:
                    admission.send(datagram, time.monotonic())
            with self._lock:
                admission.tick(time.monotonic())

    def _receive(self, ready: socket.socket, admission: Admission) -> None:
        datagram, source = ready.recvfrom(65536)
        if ready is self._sockets[0] or is_rtcp(datagram):
            with self._lock:
                admitted = admission.admit(datagram, source, time.monotonic())
            if admitted:
                self.incoming.append(admitted)

    def _keep_receiving(self, admission: Admission) -> None:
        while not self._closing:
            for ready in select.select(self._sockets, [], [], WAKE_S)[0]:
                with contextlib.suppress(OSError):  # Windows says that a datagram found nobody.
                    self._receive(ready, admission)

    @contextlib.contextmanager
    def served(self, admission: Admission) -> Iterator[None]:
        threads = [
            threading.Thread(target=job, args=[admission], daemon=True)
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
            admission.leave(time.monotonic())
