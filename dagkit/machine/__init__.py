"""Machine IR and the passes on it that all targets share."""
