"""Recipes of stages, the cache that lets them resume, and the sharded jobs that they are made of."""
