"""Views: the ways in which a model looks at a document. `views.view` says what one is."""
