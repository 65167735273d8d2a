"""Turns a program saved by `torch.export.save` into a Lockstep case. See docs/torch-export.md.

An op stays whole where Lockstep has it, and otherwise goes through PyTorch's decompositions. To add
one, put a rule in the table of its family's file; call.py says what a rule may do. An op that takes
indices also gets a line in index_ranges.py.

The case differs from eager on purpose where Lockstep defines an op otherwise: `sign` keeps NaN,
integer division by 0 gives 0, casts saturate, sorts are stable, the last write to an index wins,
`empty` is zeros, and assertions are dropped. Random ops draw from one added input, `seed`. A complex
tensor becomes a real one with a last axis of 2.
"""
