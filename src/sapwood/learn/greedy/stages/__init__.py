"""Which nodes grow on histograms, on sorted columns and on bit sets, and how they pass on."""
