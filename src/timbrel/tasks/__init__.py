"""The task contract, each task, and their model bundles."""
