"""The planner's page. Its templates are in `report`, which shares their charts and styles."""
