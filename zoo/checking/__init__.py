"""Find every problem in a dataset before it costs a training run."""
