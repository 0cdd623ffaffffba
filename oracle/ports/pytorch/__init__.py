"""What the ports `torch` and `inductor` share: one translation of a graph into PyTorch."""
