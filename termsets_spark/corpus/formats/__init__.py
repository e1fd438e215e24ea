"""One module a format. Each reader turns an `Input` into records."""
