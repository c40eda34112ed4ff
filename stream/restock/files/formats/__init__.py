"""From the bytes of a CSV, Excel or Parquet file to a header and rows of cells."""
