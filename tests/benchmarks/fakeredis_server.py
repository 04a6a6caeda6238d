"""fakeredis's TCP server at its best. It prints its port, and serves until its input closes."""

import socket
import sys
import threading

from fakeredis import TcpFakeServer


class _Server(TcpFakeServer):
    request_queue_size = 128  # with the usual 5, a burst of connections waits for retransmission

    def get_request(self):
        connection, address = super().get_request()
        # It writes each reply apart, so with Nagle on a pipeline would stall for delayed ACKs.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection, address


if __name__ == "__main__":
    server = _Server(("127.0.0.1", 0))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_address[1], flush=True)
    sys.stdin.read()
    server.shutdown()
