# Noise, from `samewire compare`, which writes this file anew each time.
