"""How an option is declared, by a command or by an estimator. It loads nothing slow."""
