import pytest
import torch
from support import check_torch, i64, op_counts, rnd
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan


def nested(x):
    def step(i, total):
        row = x.index_select(0, i[None])[0]
        return i + 1, torch.cond(row.sum() > 0, lambda: total + row, lambda: total * 0.5)

    def looped():
        return torch.while_loop(lambda i, _: i < x.shape[0], step, (torch.tensor(0), x.sum(0)))[1]

    return torch.cond(x.sum() > 0, looped, lambda: x.amax(0))


def branches_of_different_sizes(x):
    return torch.cond(x.sum() > 0, lambda y: y[y > 0], lambda y: y.flatten().clone(), (x,)).cumsum(0)


def branch_on_a_size(x):
    return torch.cond(x.shape[0] > 4, lambda: (x * 0.5, x.argmax()), lambda: (x + 1, x.argmin()))


def counting_in_python(x):
    count, y = torch.while_loop(lambda i, y: i < x.shape[0] - 1, lambda i, y: (i + 1, y * 0.5 + i), (0, x))
    return y + count


def scanned(x):
    def step(state, row):
        return state * 0.5 + row, {"row": state - row * x.shape[0], "sum": state.sum()}

    return scan(step, x[:, 0].clone(), x, dim=1, reverse=True)


def mapped(x):
    def each(row, bias):
        return map_rows(lambda v: torch.cond(v > 0, lambda: v + bias, lambda: v * bias), row)

    return map_rows(each, x, x.sum(0))


def associative(x):
    """torch's own function only calls this operator on a GPU."""
    return torch.ops.higher_order.associative_scan(lambda a, b, c, d: [a * c, b * c + d], [x.tanh(), x.cos()], ())


def nested_operands(x):
    def step(i, state):
        return i + 1, torch.cond(i % 2 == 0, lambda d: {"x": d["x"] * 2}, lambda d: {"x": d["x"] - 1}, (state,))

    return torch.while_loop(lambda i, _: i < x.shape[0] - 1, step, (torch.tensor(0), {"x": x}))[1]["x"]


def complex_branches(x):
    z = torch.complex(x, -x)
    return torch.cond(x.sum() > 0, lambda: z * z, lambda: z + z)


@pytest.mark.parametrize(
    "model",
    [
        nested,
        branches_of_different_sizes,
        branch_on_a_size,
        counting_in_python,
        scanned,
        mapped,
        associative,
        nested_operands,
        complex_branches,
    ],
)
def test_at_other_sizes_and_on_both_branches(model):
    more = [[rnd(1, 1)], [rnd(6, 2)], [-rnd(6, 2)]]
    counts = op_counts(check_torch(model, rnd(4, 3), more=more, dynamic={0: {0: "n", 1: "m"}}))
    assert counts["If"] + counts["Loop"]


def test_a_loop_whose_rounds_depend_on_values():
    def collatz(n):
        def step(n, rounds):
            return torch.where(n % 2 == 0, n // 2, 3 * n + 1), rounds + 1

        return torch.while_loop(lambda n, _: n > 1, step, (n, torch.zeros_like(n)))[1]

    check_torch(collatz, i64(6), more=[[i64(n)] for n in (1, -4, 27)])


def test_layers_inside_a_branch():
    torch.manual_seed(0)
    dense, gru = torch.nn.Linear(3, 4), torch.nn.GRUCell(3, 4)
    x = rnd(2, 3)
    check_torch(lambda x: torch.cond(x.sum() > 0, dense, lambda y: gru(y) + 0, (x,)), x, more=[[-x]])
