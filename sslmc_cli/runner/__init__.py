"""Cut jobs into seeded blocks, run them anywhere, and merge and checkpoint their moments."""
