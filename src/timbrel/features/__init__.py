"""Front ends and the feature cache."""
