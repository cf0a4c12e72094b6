"""The verbose tracer, and the base class of custom ones."""
