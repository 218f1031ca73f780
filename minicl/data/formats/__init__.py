"""File formats: from bytes to arrays, images and rows of cells. Nothing here knows of labels."""
