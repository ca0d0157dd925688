"""Users' tables, as spreadsheets save them: read their features and labels, and add columns."""
