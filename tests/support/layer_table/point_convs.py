"""The convolutions on points and meshes."""
