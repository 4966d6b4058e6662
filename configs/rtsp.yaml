# Two network cameras that share one engine. Each learns its own prior.
model: ../engines/resnet18

gate: objects                     # an event for each object, cut out by itself
cameras:
  feeder:
    source: rtsp://viewer:${CAMERA_PASSWORD}@feeder.example/stream   # from the environment
    region: [0.25, 0.0, 0.75, 0.8]
  pond:
    source: rtsp://viewer:${CAMERA_PASSWORD}@pond.example/stream

tracker:
  window: 72h
  protected: [kite, bald eagle]   # never overruled by the prior, however rare
  impossible: [ostrich]           # never decided

history: ../runs/garden/history
output: ../runs/garden/events.jsonl
snapshots: ../runs/garden/snapshots   # a picture a visit, filed by label
