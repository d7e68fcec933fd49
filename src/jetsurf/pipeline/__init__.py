"""Stages, their store and their order; splits; sharded sampling and scoring."""
