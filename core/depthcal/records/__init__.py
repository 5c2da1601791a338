"""The small frozen types that pass between the parts of depthcal, one topic a file."""
