"""What Shopify and Square send, as events."""
