# Three seats of one Anthropic model. From the top of the checkout:
#   ANTHROPIC_API_KEY=... build/convene serve --config etc/anthropic.yaml --patterns patterns
#   build/convene run content-moderation content="Meet me at noon"
# docs/models.md explains each key.
agents:
  - id: claude
    protocol: anthropic
    url: https://api.anthropic.com
    model: claude-haiku-5-5
    apiKey: {env: ANTHROPIC_API_KEY} # or {file: PATH}, or {credential: NAME} under systemd

    # A pattern asks for capabilities. List those that this model should serve.
    capabilities: [content-moderation]
    # It may fill three seats of a vote. Different models make a better panel than copies of one.
    replicas: 3
    # Calls beyond these wait their turn. Keep them under your account's limits.
    maxConcurrency: 16
    requestsPerMinute: 50

    # system: You moderate a forum for gardeners.
    # These go into each request as they are. A reply that reaches max_tokens (default 4096) fails its call.
    # params: {max_tokens: 8192, output_config: {effort: low}}
    # With your prices, each run records its cost and budget.maxCost can stop it.
    # cost: {perMillionInputTokens: 1, perMillionOutputTokens: 5}
