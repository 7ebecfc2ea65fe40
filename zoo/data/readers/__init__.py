"""One file format each, read into a `Track`."""
