name: skyspeck

services:
  skyspeck:
    build:
      context: ..
      dockerfile: container/Dockerfile
    restart: unless-stopped
    env_file:
      - path: secrets.env
        format: raw  # A password may hold $, # and quotes.
    ports:
      - "127.0.0.1:8470:8470"
    volumes:
      # The folder and not the file, so that a reload sees what an editor has saved.
      - ./site:/etc/skyspeck:ro
      - state:/var/lib/skyspeck
      - cache:/var/cache/skyspeck
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    logging:
      driver: local  # Unlike the default, it keeps the log from filling the disk.

volumes:
  state:
  cache:
