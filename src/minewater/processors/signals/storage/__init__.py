"""`storage.*`: what a sump or pond holds, what flows in, and when it will spill."""
