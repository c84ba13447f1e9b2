"""How well a fit forecasts rows that it has not seen."""
