"""A generated dataset: an articulated signer, drawn as RGB, depth and keypoints."""

from zoo.synthetic.dataset import generate

__all__ = ["generate"]
