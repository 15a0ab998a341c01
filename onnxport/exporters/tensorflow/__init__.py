"""TensorFlow: Keras models, functions and SavedModels."""
