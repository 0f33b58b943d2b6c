"""PNG, JPEG and DICOM images: finding their files, reading them and augmenting them."""
