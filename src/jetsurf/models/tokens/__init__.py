"""Autoregressive models of binned jets: `gpt` and `binned`."""
