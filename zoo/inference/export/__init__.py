"""ONNX: a model with its sampling and normalisation, checked before it is written."""
