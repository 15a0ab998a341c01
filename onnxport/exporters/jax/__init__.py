"""JAX: functions, and Flax, Equinox and Keras models."""
