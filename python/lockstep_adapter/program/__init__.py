"""What the hooks in a user's program share, whichever compiler they watch."""
