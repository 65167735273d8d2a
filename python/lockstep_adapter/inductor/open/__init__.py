"""Open graphs: PyTorch's own ops, as a program or a .pt2 file has them."""
