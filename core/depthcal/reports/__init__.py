"""Tables and reports to take away: CSV, Parquet, xlsx, HTML and LaTeX."""
