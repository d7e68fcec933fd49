"""Known truths: densities of jets that are formulas, with exact likelihoods and no training."""
