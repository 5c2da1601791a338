"""Analyses that turn `Trajectories` into numbers and typed verdicts."""
