"""Step rules: how residuals become codes."""
