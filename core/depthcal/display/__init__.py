"""Charts, sentences and table formats, shared by the dashboard, the command line and the reports."""
