"""What each command plots."""
