"""Signs in a stream: from a camera as they happen, or from a long recording."""
