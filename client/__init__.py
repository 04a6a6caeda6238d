"""ZeroMQ clients of a shardsim cluster."""
