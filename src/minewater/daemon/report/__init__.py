"""The month's report: figures from the record, as one HTML file and a workbook."""
