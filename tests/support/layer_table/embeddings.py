"""The models that learn embeddings, and the autoencoders."""
