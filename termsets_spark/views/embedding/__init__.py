"""The view of a pretrained sentence encoder."""
