"""The likelihood of tags under noise."""
