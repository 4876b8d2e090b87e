"""The groups check: the records of several inputs, held against each other group by group."""
