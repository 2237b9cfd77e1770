# Noise, from `samewire compare`, which writes this file anew each time.
GET /shipping:
  # step 10 and 2 more: 0.6386 became 0.9534
  $.load: any number
