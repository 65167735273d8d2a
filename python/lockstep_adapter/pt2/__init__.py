"""Turns a program saved by `torch.export.save` into a Lockstep case. See docs/torch-export.md."""
