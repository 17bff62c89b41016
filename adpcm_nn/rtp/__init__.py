"""RTP with bytes in and out: no sockets, no threads and no clock of its own.

datagram = rtp.Sender(8000).encode(block)    # 20 ms by default
receiver = rtp.Receiver(8000)
receiver.push(datagram)                      # whenever one arrives
receiver.pull(80)                            # always that many samples
"""

from adpcm_nn.rtp.media import PAYLOAD_NAMES
from adpcm_nn.rtp.receiver import Receiver, Statistics
from adpcm_nn.rtp.sender import Sender

__all__ = ["PAYLOAD_NAMES", "Receiver", "Sender", "Statistics"]
