"""The figures of docs/measuring.md: drawn vessels, doubled masks, PVBM and blur."""
