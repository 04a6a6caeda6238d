"""Launching, routing and controlling a cluster."""
