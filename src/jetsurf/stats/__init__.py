"""ROC curves and checks, on arrays. No torch."""
