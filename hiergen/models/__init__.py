"""Node learners, calibration, decoders, blending and metrics, for one label or many."""
