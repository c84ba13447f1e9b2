"""`test --cure` in a backtest: the search for the model that predicts best."""
