"""The files that go with the sales: stock, open orders, items, plans and deliveries."""
