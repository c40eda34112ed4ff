"""The exports of Shopify and Square, which are read as they come."""
