"""What every layer needs: errors, progress, safe writes, stored forms and matrix helpers."""
