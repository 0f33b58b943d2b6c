"""The one training loop. It knows no pathology or radiology."""
