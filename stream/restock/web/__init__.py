"""The HTTP API and the planner's page."""
