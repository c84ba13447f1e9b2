"""How much single rows, and small sets of rows, move a fit."""
