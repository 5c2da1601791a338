"""From rows to measurements: prediction tables, harness logs and graded answers."""
