# The proxy, Ollama, Redis, Prometheus and Grafana. docs/stack.md is the manual.
#
#   docker compose up -d --wait
#   docker compose run --rm pull qwen3:4b
#   docker compose exec tollcall tollcall console
name: tollcall

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: { driver: local } # rotates, unlike the default

x-ollama-image: &ollama-image ollama/ollama:0.24.0

x-health: &health
  interval: 5s
  timeout: 3s
  start_period: 60s

# No route out, and no address for the host either: on Linux it could otherwise reach any container directly.
x-private: &private
  internal: true
  driver_opts: { com.docker.network.bridge.inhibit_ipv4: "true" }

services:
  tollcall:
    <<: *service
    build: .
    init: true
    read_only: true
    stop_grace_period: 35s # longer than the proxy's drain timeout
    env_file: [{ path: .env, required: false }] # the policy's variables, and further TOLLCALL_* settings
    environment:
      TOLLCALL_POLICY: /etc/tollcall/policy.yaml
      TOLLCALL_UPSTREAM: http://ollama:11434
      TOLLCALL_REDIS: redis://redis:6379
      # Fixed in the container; the variables of the same names move the published ports.
      TOLLCALL_PORT: "11435"
      TOLLCALL_ADMIN_PORT: "11436"
      # The port is published on loopback only. Once there are tenants, every request needs a key.
      TOLLCALL_ALLOW_ANONYMOUS: "true"
      TOLLCALL_ALLOWED_HOSTS: ${TOLLCALL_ALLOWED_HOSTS:-tollcall}
    ports:
      - 127.0.0.1:${TOLLCALL_PORT:-11435}:11435
      - 127.0.0.1:${TOLLCALL_ADMIN_PORT:-11436}:11436
    volumes:
      # The folder is mounted, because a mount of the file would not follow an editor that saves by renaming.
      - ${POLICY_DIR:-./stack/policy}:/etc/tollcall:ro
      - tollcall:/data
    networks: [default, ollama, redis]
    depends_on:
      redis: { condition: service_healthy }

  ollama:
    <<: *service
    image: *ollama-image
    environment:
      OLLAMA_HOST: 0.0.0.0:11434
      OLLAMA_NO_CLOUD: "1"
    volumes: ["ollama:/root/.ollama"]
    networks: [ollama]
    healthcheck:
      <<: *health
      test: [CMD, ollama, list]

  # Downloads a model into Ollama's volume, through a server of its own that listens only inside this container.
  pull:
    <<: *service
    image: *ollama-image
    profiles: [pull]
    restart: "no"
    init: true
    entrypoint:
      - sh
      - -c
      - |
        ollama serve >/dev/null 2>&1 &
        trap "kill $$!" EXIT
        for try in $$(seq 100); do ollama list >/dev/null 2>&1 && break; sleep 0.3; done
        ollama pull "$$@"
      - pull
    environment:
      OLLAMA_HOST: 127.0.0.1:11434
      OLLAMA_NO_CLOUD: "1"
      OLLAMA_NOPRUNE: "1" # keeps the parts of an interrupted download
    volumes: ["ollama:/root/.ollama"]

  redis:
    <<: *service
    image: redis:8.8.3-alpine
    user: redis
    read_only: true
    # A charge is on disk before its call is dispatched, and is never evicted. Only the proxy shares this network.
    command: redis-server --dir /data --appendonly yes --appendfsync always --maxmemory-policy noeviction --protected-mode no
    volumes: ["redis:/data"]
    networks: [redis]
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.13.3
    read_only: true
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --web.listen-address=0.0.0.0:9090
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=35d
      - --storage.tsdb.retention.size=2GB
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./grafana/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:13.2.3
    environment:
      # Anyone on this machine may look. There is no account, so there is no password to guess or to change.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
      GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false" # the Prometheus plugin stays the one in the image
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

networks:
  ollama: *private
  redis: *private

volumes:
  tollcall:
  ollama:
  redis:
  prometheus:
