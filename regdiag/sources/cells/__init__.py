"""From raw cells to typed columns, whatever the format."""
