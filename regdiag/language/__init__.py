"""The model language: grammar, term algebra and the expression evaluator."""
