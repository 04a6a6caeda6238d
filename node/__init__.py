"""One Redis node. Only `shell` touches sockets and real time."""
