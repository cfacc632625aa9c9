"""Results as one HTML page that needs no network, and holds summaries of rows but no row."""
