# datagate over HTTP, in front of three seeded databases. The passwords here are for this example alone.
#
#   DATAGATE_API_TOKEN=$(openssl rand -hex 32) docker compose up --build
services:
  datagate:
    build: ../../..
    command: [--config, /datagate.toml, --transport, streamable-http]
    environment:
      MCP_HOST: 0.0.0.0
      DATAGATE_API_TOKEN: ${DATAGATE_API_TOKEN:?set it to a long random text}
      DATAGATE_POSTGRES__SHOP__PASSWORD: example-reader
      DATAGATE_MYSQL__SUPPORT__PASSWORD: example-reader
    volumes: ["./datagate.toml:/datagate.toml:ro"]
    ports: ["127.0.0.1:8080:8080"]
    depends_on: [postgres, mysql, redis]

  postgres:
    image: postgres:18
    environment: { POSTGRES_DB: shop, POSTGRES_PASSWORD: example-admin }
    volumes: ["./postgres.sql:/docker-entrypoint-initdb.d/seed.sql:ro"]

  mysql:
    image: mysql:9
    environment: { MYSQL_DATABASE: support, MYSQL_ROOT_PASSWORD: example-admin }
    volumes: ["./mysql.sql:/docker-entrypoint-initdb.d/seed.sql:ro"]

  redis:
    image: redis:8

  redis-seed:
    image: redis:8
    command: [sh, -c, "until redis-cli -h redis ping; do sleep 1; done; redis-cli -h redis </seed.txt"]
    volumes: ["./redis.txt:/seed.txt:ro"]
    depends_on: [redis]
