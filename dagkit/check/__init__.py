"""Does compiled code still do what its source says? Inputs, comparison, shrinking and blame."""
