"""The hook within a user's own program."""
