"""Text, HTML, plots and tables for papers. Nothing here reads the rows or runs a search."""
