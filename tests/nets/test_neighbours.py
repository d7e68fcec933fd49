import pytest
import torch

from jetsurf.nets.neighbours import EdgeInput, nearest


@pytest.mark.parametrize("dimensions", [2, 7])
def test_neighbours_are_the_nearest_real_particles(dimensions):
    points = torch.randn(3, 9, dimensions, generator=torch.Generator().manual_seed(0))
    counts = [9, 3, 1]
    index, exists = nearest(points, torch.arange(9) < torch.tensor(counts)[:, None], 4)
    for jet, count in enumerate(counts):
        expected = torch.cdist(points[jet, :count].double(), points[jet, :count].double()).argsort()[:, 1:5]
        assert [
            row[keep].tolist() for row, keep in zip(index[jet, :count], exists[jet], strict=False)
        ] == expected.tolist()
        assert not exists[jet, count:].any()


@pytest.mark.parametrize("slots", [5, 70])
def test_edges_are_a_linear_map_of_centre_and_difference(slots):
    layer, x, index = (
        EdgeInput(3, 4).double(),
        torch.randn(2, slots, 3, dtype=float),
        torch.randint(slots, (2, slots, 3)),
    )
    neighbours = x[torch.arange(2)[:, None, None], index]
    torch.testing.assert_close(
        layer(x, index), layer.centre(x)[:, :, None] + layer.difference(neighbours - x[:, :, None])
    )
