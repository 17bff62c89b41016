"""The template, the style and the scripts that `evaluation.page` fills in."""
