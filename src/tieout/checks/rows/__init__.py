"""The rows check: plan the columns, sift by digest, compare what is left in full, and count."""
