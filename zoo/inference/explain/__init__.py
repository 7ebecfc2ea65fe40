"""Why a model chose a sign: where it looked, and when."""
