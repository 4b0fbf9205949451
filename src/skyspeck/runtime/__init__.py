"""Model files, the back ends that run them, compiled kernels and threads."""
