"""How far an effect rests on what no test can check: an omitted cause, the controls, one cluster or a few rows."""
