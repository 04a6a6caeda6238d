"""The I/O around a node: its event loop, its two doors and its links to other nodes."""
