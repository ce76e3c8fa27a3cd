"""From image files to features: the backbone, the loader of pixels and the feature cache."""
