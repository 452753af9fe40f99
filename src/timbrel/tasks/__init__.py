"""The two tasks behind one interface, and their model bundles."""
