"""What recipes share, as typed results: bounds, optima, two-sample tests, verdicts and gaps."""
