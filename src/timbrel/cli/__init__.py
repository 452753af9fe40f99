"""The command line: parses, calls and prints. Heavy modules are imported inside commands."""
