"""Arrays in, arrays out, on NumPy, SciPy, scikit-learn and PyTorch alone."""
