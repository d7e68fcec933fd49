"""Plumbing that every floor may use: errors, limits, safe writes, settings and progress."""
