"""Heads: from features `(B, T, D)` and their mask to one vector a clip, `(B, D)`."""
