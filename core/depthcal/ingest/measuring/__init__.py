"""Plan what a run lacks, feed a backend, and save."""
