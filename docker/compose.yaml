# RESTRIDE_DATA=/path/to/scans docker compose -f docker/compose.yaml up gpu    (or: up cpu)
name: restride

x-daemon: &daemon
  image: restride
  build:
    context: ..
    dockerfile: docker/Dockerfile
  ports:
    - 127.0.0.1:50051:50051
  environment:
    # The port is published on the host's loopback only. Set up TLS and a token before widening it.
    RESTRIDE_INSECURE: "true"
  volumes:
    - ${RESTRIDE_DATA:?set RESTRIDE_DATA to the folder that clients may read}:/data:ro
    - scratch:/scratch
  tmpfs: [/tmp]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    test: [CMD, env, -i, /opt/restride/bin/restride, health, --server, "unix:/tmp/restride.sock"]
    interval: 10s
    start_period: 30s
  # Longer than the daemon's 20 s drain.
  stop_grace_period: 30s
  restart: unless-stopped

services:
  gpu:
    <<: *daemon
    command: [--backend, cuda]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
  cpu:
    <<: *daemon
    profiles: [cpu]

volumes:
  scratch:
