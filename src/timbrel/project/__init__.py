"""A project folder: its layout, its parameters, and making and upgrading one."""
