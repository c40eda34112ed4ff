"""Jobs above daily reordering: the months ahead, and a forecast fitted to a total."""
