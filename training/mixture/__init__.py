"""The closed-form method in torch: networks, potentials, objectives, stacking and export."""
