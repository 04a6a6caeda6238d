"""What travels between processes: slots, replies, RESP and ZeroMQ messages."""
