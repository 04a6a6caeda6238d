"""Counters, under the names that INFO gives them."""

from dataclasses import dataclass, fields


@dataclass(slots=True)
class Stats:
    total_connections_received: int = 0
    total_commands_processed: int = 0
    rejected_connections: int = 0
    expired_keys: int = 0
    expired_subkeys: int = 0
    evicted_keys: int = 0
    evicted_clients: int = 0
    keyspace_hits: int = 0
    keyspace_misses: int = 0
    sync_full: int = 0
    sync_partial_ok: int = 0
    client_output_buffer_limit_disconnections: int = 0
    expiry_keys_examined: int = 0  # not in Redis: keys looked at by ticks that had a dead key

    def reset(self) -> None:
        for counter in fields(self):
            setattr(self, counter.name, 0)
