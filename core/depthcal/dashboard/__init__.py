"""What the pages share: the sidebar, caches, widgets, jobs and the server."""
