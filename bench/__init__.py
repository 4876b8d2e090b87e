"""Times whole processes on generated data. See docs/speed.md."""
