"""From files to typed columns. Only this package knows file formats."""
