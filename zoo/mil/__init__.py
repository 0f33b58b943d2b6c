"""From bags of tiles and their labels to a SlideModel."""
