"""Keypoints: layouts, the common skeleton, normalisation and extraction."""
