"""Temporal accumulative features: a clip's joint heatmaps, coloured by time and summed."""
