"""CLIP and SigLIP models that were published for transformers or open_clip."""
