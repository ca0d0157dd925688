"""Cut simulations into seeded blocks, run them anywhere, and merge and checkpoint their moments."""
