"""Runs a file in onnxruntime beside the original model, and says where they part. Nothing here imports a framework."""
