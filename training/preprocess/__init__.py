"""From cells to the arrays that are fitted: columns, transforms and folds."""
