"""Time and memory, each as a ratio in one run."""
