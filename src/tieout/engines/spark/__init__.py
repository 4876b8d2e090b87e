"""The Spark engine. Nothing outside this folder knows of Spark."""
