"""How far is a tagger of your own from the optimum? Here it is a logistic regression on two observables.

python examples/own_tagger.py SURROGATE OUT
"""

import sys

import numpy as np
from sklearn.linear_model import LogisticRegression

import jetsurf


def observables(jets):
    return np.stack([np.log1p(jets.mass), jets.multiplicity], axis=1)


def main(surrogate, out):
    files = jetsurf.export(surrogate, out, train_jets=5000, test_jets=2000, signal="top", background="qcd")
    train, test = jetsurf.read(files["train"]), jetsurf.read(files["test"])
    tagger = LogisticRegression().fit(observables(train), train.label == train.classes.index("top"))
    np.save(f"{out}/scores.npy", tagger.decision_function(observables(test)))  # in the test file's order

    _, mine = jetsurf.gap(out, f"{out}/scores.npy").values()
    share = mine["over_baseline"]["r50"]
    print(f"The tagger reaches {share['value']:.3f} ± {share['error']:.3f} of the optimal R50.")
    return mine


if __name__ == "__main__":
    main(*sys.argv[1:])
