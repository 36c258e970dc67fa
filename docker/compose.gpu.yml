# docker compose -f docker-compose.yml -f docker/compose.gpu.yml up --build
x-gpu: &gpu
  resources:
    reservations:
      devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

services:
  api:
    build: { target: serve-cuda }
    deploy: *gpu
  trainer:
    deploy: *gpu
