"""shardsim timed beside redis-server, valkey-server and fakeredis. Start it with `run`."""
