"""What every layer needs: errors, progress, safe writes, stored forms, threads and processes."""
