"""From `Trajectories` to numbers and typed verdicts."""
