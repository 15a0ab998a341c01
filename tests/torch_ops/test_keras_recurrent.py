import os
import subprocess
import sys

SCRIPT = """
import keras, numpy as np, onnxport
keras.utils.set_random_seed(0)
L, ids = keras.layers, keras.Input((None,), dtype="int32")
x = L.Bidirectional(L.LSTM(4, return_sequences=True))(L.Embedding(9, 3, mask_zero=True)(ids))
model = keras.Model(ids, L.GRU(2)(x))
result = onnxport.export(model)
holes = np.array([[1, 2, 0, 0], [0, 3, 0, 4], [5, 6, 7, 8]], np.int32)
np.testing.assert_allclose(result(holes), keras.ops.convert_to_numpy(model(holes)), atol=1e-6)
print(*(node.op_type for node in result.to_proto().graph.node if node.op_type in ("LSTM", "GRU", "Loop")))
"""


def test_keras_layers_on_the_torch_backend():
    """Keras chooses its backend once in a process."""
    environment = {**os.environ, "KERAS_BACKEND": "torch"}
    child = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True)
    assert child.stdout.split() == ["LSTM", "GRU"], child.stderr
