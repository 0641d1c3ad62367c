"""The bill for a week of queries."""
