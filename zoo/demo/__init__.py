"""The whole product on drawn slides, for someone who has no data at hand."""
