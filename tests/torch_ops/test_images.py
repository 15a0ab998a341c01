"""Resizing and sampling."""

import pytest
from support import check_torch, rnd
from torch.nn import functional

SPACE = {0: {2: "h", 3: "w"}}


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize(
    "options",
    [
        {"mode": "bilinear", "antialias": True, "size": (4, 9)},
        {"mode": "bicubic", "antialias": True, "size": (3, 20), "align_corners": True},
        {"mode": "bicubic", "antialias": True, "scale_factor": (1.1, 2.3)},
        {"mode": "bilinear", "scale_factor": (1.1, 2.6)},
        {"mode": "nearest", "scale_factor": (1.1, 2.2)},
        {"mode": "bicubic", "size": (13, 5)},
    ],
    ids=str,
)
def test_interpolate(options, dtype):
    more = [[rnd(1, 3, *size, dtype=dtype)] for size in ((4, 3), (37, 22))]
    check_torch(lambda x: functional.interpolate(x, **options), rnd(1, 3, 11, 7, dtype=dtype), more=more, dynamic=SPACE)


@pytest.mark.parametrize("opset", [18, 20])
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_grid_sample(mode, opset):
    def sampled(x, grid):
        paddings = ("zeros", "border", "reflection")
        return [
            functional.grid_sample(x, grid, mode, padding, align) for padding in paddings for align in (False, True)
        ]

    check_torch(sampled, rnd(2, 2, 4, 5), rnd(2, 3, 6, 2), opset=opset)


@pytest.mark.parametrize("align_corners", [False, True])
def test_affine_grid(align_corners):
    def grid(x, matrices):
        return functional.affine_grid(matrices, x.shape, align_corners)

    check_torch(grid, rnd(2, 1, 4, 5), rnd(2, 2, 3), more=[[rnd(2, 1, 7, 2), rnd(2, 2, 3)]], dynamic=SPACE)
    check_torch(grid, rnd(2, 1, 3, 4, 5), rnd(2, 3, 4))
