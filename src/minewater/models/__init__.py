"""Models: libraries fit them, plain arrays store them, and small evaluators serve them."""
