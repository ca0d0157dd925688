"""The work of `sslmc label` and `sslmc suggest`: read a table, learn, write, and report."""
