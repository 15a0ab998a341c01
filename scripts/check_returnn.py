"""Exports RETURNN's ConformerEncoder, and compares the file with it from 1 to 1,100 frames. Needs `returnn`."""

import numpy as np
import returnn.frontend as rf
import torch
from returnn.frontend.encoder.conformer import ConformerConvSubsample, ConformerEncoder
from returnn.tensor import Dim, Tensor
from returnn.torch.frontend.bridge import rf_module_to_pt_module

import onnxport

FEATURES = 20


class Encoder(torch.nn.Module):
    """Plain tensors in and out: padded features and their lengths."""

    def __init__(self):
        super().__init__()
        rf.select_backend_torch()
        rf.init_forward_step_run_ctx()
        self.features = Dim(FEATURES, name="features")
        front = ConformerConvSubsample(
            self.features,
            out_dims=[Dim(8, name=f"conv{n}") for n in range(3)],
            filter_sizes=[(3, 3)] * 3,
            pool_sizes=[(1, 2)],
            strides=[(1, 1), (3, 1), (2, 1)],
        )
        self.conformer = ConformerEncoder(
            self.features,
            Dim(32, name="model"),
            ff_dim=Dim(64, name="ff"),
            input_layer=front,
            num_heads=4,
            num_layers=2,
        )
        self.weights = rf_module_to_pt_module(self.conformer)

    def forward(self, features, lengths):
        size = torch.full((), features.shape[0], dtype=torch.int32)
        batch = Dim(Tensor("batch", [], dtype="int32", raw_tensor=size))
        time = Dim(Tensor("lengths", [batch], dtype="int32", raw_tensor=lengths))
        source = Tensor("features", [batch, time, self.features], dtype="float32", raw_tensor=features)
        encoded, frames = self.conformer(source, in_spatial_dim=time)
        encoded = encoded.copy_transpose([batch, frames, self.conformer.out_dim])
        return {"encoded": encoded.raw_tensor, "encoded_lengths": frames.dyn_size_ext.raw_tensor}


def batch_of(*lengths):
    return torch.randn(len(lengths), max(lengths), FEATURES), torch.tensor(lengths, dtype=torch.int32)


def main():
    torch.manual_seed(0)
    model = Encoder().eval()
    dynamic = {"features": {0: "batch", 1: "time"}, "lengths": {0: "batch"}}
    result = onnxport.export(model, batch_of(40, 31, 9), dynamic=dynamic)
    print(*result.inputs, *result.outputs, sep="\n")
    for lengths in [(1,), (2, 1), (6, 7), (13,), (100, 37, 99, 1), (550, 1100)]:
        inputs = batch_of(*lengths)
        with torch.no_grad():
            want = model(*inputs)
        encoded, encoded_lengths = result(*inputs)
        np.testing.assert_array_equal(encoded_lengths, want["encoded_lengths"].numpy(), strict=True)
        np.testing.assert_allclose(encoded, want["encoded"].numpy(), atol=1e-4, strict=True)
        print(f"lengths {lengths}: largest error {np.abs(encoded - want['encoded'].numpy()).max():.1e}")


if __name__ == "__main__":
    main()
