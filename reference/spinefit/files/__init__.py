"""Every reader and writer. Only this package converts coordinates."""
