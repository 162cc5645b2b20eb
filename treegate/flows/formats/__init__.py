"""The text formats of flow files. Each module opens one, as a `text.Content`."""
