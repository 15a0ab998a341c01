"""The CI gate: export every model of a list in worker processes, and report on all of them."""
