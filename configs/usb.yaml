# A USB camera over a scale or a belt. Paths are relative to this file.
model: ../engines/resnet18
source: 0                       # or /dev/video0
region: [0.2, 0.1, 0.8, 0.9]    # left, top, right, bottom, as fractions of the picture

tracker:
  reject_below: 0.4             # under this confidence, say "unsure"

history: ../runs/usb/history    # events, crops and lessons
output: ../runs/usb/events.jsonl
web: 127.0.0.1:8080             # the page
