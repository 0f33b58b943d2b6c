"""The measures of vessels, from their geometry to `zoo measure`."""
