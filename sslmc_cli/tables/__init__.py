"""Read a table, in any format and as people save it, into features and classes."""
