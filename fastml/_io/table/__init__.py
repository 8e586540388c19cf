"""Tables: CSV, TSV, workbooks, Parquet, JSON Lines, fastText files and DataFrames."""
