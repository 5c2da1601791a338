"""What users and front ends call: `Run`, `Calibrator`, and the functions that measure, import and export."""
