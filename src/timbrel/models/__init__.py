"""Models that work on arrays, and need only NumPy, SciPy, scikit-learn and PyTorch."""
