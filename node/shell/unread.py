"""An estimate of the replies that ZeroMQ holds for callers who do not read them.

A window bounds one honest connection. A caller can still acknowledge what it never read, or open
connection after connection, and ZeroMQ limits its queues by messages, not by bytes. So one message
in each mebibyte is tracked until ZeroMQ lets go of it, and stands for that mebibyte.
"""

import zmq

MAX_UNREAD_BYTES = 256 * 1024 * 1024
_SAMPLE_BYTES = 1024 * 1024


class UnreadMessages:
    def __init__(self) -> None:
        self._samples: list[tuple[zmq.MessageTracker, bytes, int]] = []  # with peer and bytes
        self._unsampled_bytes = 0

    def admit(self, peer: bytes, message: bytes) -> bytes | zmq.Frame | None:
        """What to send. None if too much is unread, and `peer` has a share in that."""
        unsampled_bytes = self._unsampled_bytes + len(message)
        if unsampled_bytes < _SAMPLE_BYTES:
            self._unsampled_bytes = unsampled_bytes
            return message
        samples = self._samples = [each for each in self._samples if not each[0].done]
        is_full = sum(size for _, _, size in samples) > MAX_UNREAD_BYTES
        if is_full and any(reader == peer for _, reader, _ in samples):
            return None
        frame = zmq.Frame(message, track=True, copy=False)
        assert frame.tracker
        samples.append((frame.tracker, peer, unsampled_bytes))
        self._unsampled_bytes = 0
        return frame
