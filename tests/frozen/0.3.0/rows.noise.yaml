# Noise, from `samewire compare`, which writes this file anew each time.
GET /shipping:
  # step 17: 0.5441 became 0.9775
  $.load: [any number, where it varied]
