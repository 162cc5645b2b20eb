"""The ways of turning a model into a core. `base.Engine` is all that the outside knows of them."""
