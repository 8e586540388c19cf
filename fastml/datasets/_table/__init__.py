"""Spreadsheets: CSV, TSV, xlsx and Parquet."""
