"""What the readers and writers of data and of checkpoints share."""
