"""Train, dev and test: what each policy keeps apart, and how new clips are assigned."""
