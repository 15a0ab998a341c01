"""One folder for each framework: load a model, trace it, run it as the reference, and map its ops to patterns."""
