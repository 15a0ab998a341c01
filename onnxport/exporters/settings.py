"""The frameworks' process-wide settings."""

import sys


def reset() -> None:
    """Put those of the loaded frameworks back as they are in a new process. Keras also restarts its layer names."""
    for keras in filter(None, map(sys.modules.get, ("keras", "tf_keras"))):
        keras.backend.set_floatx("float32")
        keras.backend.set_image_data_format("channels_last")
        keras.mixed_precision.set_global_policy("float32")
        keras.backend.clear_session()
    if tensorflow := sys.modules.get("tensorflow"):
        tensorflow.config.run_functions_eagerly(False)
    if torch := sys.modules.get("torch"):
        torch.set_default_dtype(torch.float32)
        torch.set_grad_enabled(True)
