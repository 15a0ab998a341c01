"""How a model is called: its inputs in a flat list, their names, and which axes vary."""
