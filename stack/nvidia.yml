# Gives Ollama the host's NVIDIA GPUs:
#   docker compose -f docker-compose.yml -f stack/nvidia.yml up -d --wait
services:
  ollama:
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]
