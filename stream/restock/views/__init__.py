"""What people read: points, the order list and its companions, and each series' card. None changes a decision."""
