"""Widgets and caching that the dashboard's pages share."""
