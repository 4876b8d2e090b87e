"""Types, and what "equal" means, as SQL expressions. No other part of Tieout knows."""
