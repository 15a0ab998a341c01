"""What Keras models have in common on every backend: their files and their signatures."""
