"""What every layer needs: errors, progress, safe writes and the stored form of objects."""
