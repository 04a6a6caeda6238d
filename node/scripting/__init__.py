"""Lua scripts: the cache, one run's rules, and the sandboxed interpreter with Redis's libraries."""
