"""From a backend's scores to decisions: the gallery, the cohort, the calibration and the policy."""
