"""A whole report in each format."""
