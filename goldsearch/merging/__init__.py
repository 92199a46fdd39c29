"""Join indexes of one recipe, without describing anything."""
