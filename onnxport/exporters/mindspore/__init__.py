"""MindSpore, through MindIR. Reading and rewriting a graph work without MindSpore installed."""
