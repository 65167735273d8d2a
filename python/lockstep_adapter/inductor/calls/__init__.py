"""Judges one call of a compiled function against the uncompiled one, in the process that made it."""
