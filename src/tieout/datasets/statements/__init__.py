"""Bank statements. Each format has a module that gives `Statement`s."""
