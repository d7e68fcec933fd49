"""Reading and writing jets and scores. No torch."""
