# Uses the Ollama that runs on the host:
#   docker compose -f docker-compose.yml -f stack/host-ollama.yml up -d --wait
services:
  tollcall:
    environment:
      TOLLCALL_UPSTREAM: ${HOST_OLLAMA:-http://host.docker.internal:11434}
    extra_hosts: ["host.docker.internal:host-gateway"]
  ollama: !reset null
  pull: !reset null
