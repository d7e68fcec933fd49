"""Results to figures and a page. It computes no physics."""
