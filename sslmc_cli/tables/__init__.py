"""Read and write CSV as people save it, and replace files safely."""
