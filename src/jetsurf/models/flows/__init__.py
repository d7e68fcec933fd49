"""Flows with exact likelihoods: `epic-fm` and `transformer-fm`."""
