"""PyTorch: modules, functions and exported programs."""
