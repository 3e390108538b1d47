"""A real MinIO, small servers of our own, and an environment that knows of nothing else."""
