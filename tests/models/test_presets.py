import pytest

from jetsurf.training.settings import Recipe


@pytest.mark.parametrize(("kind", "parameters"), [("gpt", 19.6e6), ("binned", 13.3e6)])
def test_the_paper_presets_have_the_papers_sizes(kind, parameters):
    recipe = Recipe.resolve(kind, "paper", {})
    model = recipe.kind(recipe.model, ["top"], {"log_pt_range": [0, 7]})
    assert sum(weights.numel() for weights in model.parameters()) == pytest.approx(parameters, abs=0.05e6)


@pytest.mark.parametrize(
    ("kind", "jets", "held_out"),
    [*((kind, 10_000_000, 2_000_000) for kind in ("epic-fm", "transformer-fm", "gpt")), ("binned", 800_000, 200_000)],
)
def test_the_paper_presets_hold_out_what_the_papers_do(kind, jets, held_out):
    training = Recipe.resolve(kind, "paper", {}).training
    assert min(training.validation_jets, training.validation_fraction * jets) == held_out
