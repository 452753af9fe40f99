"""What the tasks that train dense networks on one vector for each clip have in common."""
