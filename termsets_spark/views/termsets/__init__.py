"""Each label's own view, of terms and termsets. `view` is the view, and the rest serves it."""
