"""From a caller's rows to the features that the networks take."""
