"""What Python programs call: `fewpair.fit` and the scikit-learn estimators."""
