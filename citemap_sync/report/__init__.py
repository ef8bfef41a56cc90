"""Text, Markdown, JSON and annotations."""
