"""Times exports of ever deeper models, with validation. Ten times the layers should cost at most twelve times the time.

    python scripts/benchmark_growth.py [FRAMEWORK ...] [--nodes 500 5000 50000]

Each export runs in a fresh process, after a tiny one that takes the imports off the clock.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

WIDTH, NODES_IN_A_BLOCK = 8, 4
"""A block is x + tanh(dense(x)) / 64, which keeps the values bounded at any depth."""


def pytorch(blocks):
    import torch

    class Block(torch.nn.Linear):
        def forward(self, x):
            return x + super().forward(x).tanh() / 64

    torch.manual_seed(0)
    return torch.nn.Sequential(*(Block(WIDTH, WIDTH) for _ in range(blocks))).eval()


def _chain(blocks, to_weight, tanh):
    rng = np.random.default_rng(0)
    weights = [
        [to_weight(rng.standard_normal(s, np.float32) / 4) for s in ((WIDTH, WIDTH), WIDTH)] for _ in range(blocks)
    ]

    def model(x):
        for kernel, bias in weights:
            x = x + tanh(x @ kernel + bias) / 64
        return x

    return model


def tensorflow(blocks):
    import tensorflow as tf

    return _chain(blocks, tf.Variable, tf.tanh)


def jax(blocks):
    import jax.numpy as jnp

    return _chain(blocks, jnp.asarray, jnp.tanh)


BUILDERS = {build.__name__: build for build in (pytorch, tensorflow, jax)}


def measure(framework, nodes):
    import onnxport

    for blocks in (1, nodes // NODES_IN_A_BLOCK):
        model, example = BUILDERS[framework](blocks), np.random.default_rng(1).standard_normal((2, WIDTH), np.float32)
        start = time.perf_counter()
        result = onnxport.export(model, example, dynamic={0: {0: "batch"}}, framework=framework)
    return time.perf_counter() - start, len(result.to_proto().graph.node), len(result.report.probes)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("frameworks", nargs="*", default=list(BUILDERS))
    parser.add_argument("--nodes", nargs="+", type=int, default=[500, 5000, 50000])
    arguments = parser.parse_args()
    print("| Framework | Nodes | Probes | Seconds | Times the row above |\n| --- | --- | --- | --- | --- |")
    for framework in arguments.frameworks:
        before = None
        for wanted in arguments.nodes:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, nodes, probes = pool.submit(measure, framework, wanted).result()
            growth = f"{seconds / before:.1f}" if before else ""
            print(f"| {framework} | {nodes:,} | {probes} | {seconds:.1f} | {growth} |", flush=True)
            before = seconds


if __name__ == "__main__":
    main()
