"""Makes open graphs of any of PyTorch's ops, in the situations in which compilers fail."""
