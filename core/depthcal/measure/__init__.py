"""Plan what a run lacks, feed the engine, and write the store."""
