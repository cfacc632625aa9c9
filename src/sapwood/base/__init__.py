"""What every package needs: errors and notices, the kernel wrapper, threads and safe writes."""
