"""What goes in and what comes out: events, decisions and settings."""
