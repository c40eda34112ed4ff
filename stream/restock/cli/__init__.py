"""The command line: a file per command, each importing what it needs only when it runs."""
