"""What outlasts the engine's memory: purchase orders, the page's activity, and the owner's figures.

Each is a stream of the log. Every server follows those streams into a temporary database of its own.
"""
