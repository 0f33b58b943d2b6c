"""Results to view, and a viewer that is served inside the test."""
