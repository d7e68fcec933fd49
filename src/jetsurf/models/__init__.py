"""Densities and taggers."""
