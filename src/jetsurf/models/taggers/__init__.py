"""Supervised taggers: `tagger`, `pet` and `particlenet`."""
