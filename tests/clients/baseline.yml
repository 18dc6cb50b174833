# These checks call the suite's own fixture tools, or need prompts. datagate has neither.
server:
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  - server-stateless:sep-2575-server-no-log-without-loglevel
  - server-stateless:sep-2575-server-sends-tools-list-changed-on-subscription
  - caching:sep-2549-prompts-list-caching-hints
