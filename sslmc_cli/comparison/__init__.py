"""The statistics of a comparison: intervals on each table, and tests over the tables."""
