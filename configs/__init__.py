"""Cluster presets, as TOML files that `shardsim up NAME` finds by name."""
