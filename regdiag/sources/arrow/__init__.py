"""Parquet, Arrow, and tables in memory."""
