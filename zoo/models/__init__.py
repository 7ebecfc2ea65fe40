"""Backbones, necks, fusion and heads, and the network that composes them."""
