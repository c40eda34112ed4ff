"""The embedded home: the event log and the read model as SQLite files in one folder."""
