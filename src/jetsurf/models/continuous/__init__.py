"""`continuous`: an autoregressive density without bins."""
