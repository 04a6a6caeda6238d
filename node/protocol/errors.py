"""The base of shardsim's errors. It stands here so that catching one loads no client."""


class ShardsimError(Exception):
    """The base of every error that shardsim raises."""
