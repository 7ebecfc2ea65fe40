"""Producers derive a modality from a clip's RGB.

A producer is called with a `Recording` and returns a `Track`. Its `key` identifies its settings
and weights, in the store and in the model file.
"""
