"""From formula text to terms. Nothing here sees data, and nothing is ever run as code."""
