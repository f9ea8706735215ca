# Three seats of one OpenAI model. From the top of the checkout:
#   OPENAI_API_KEY=... build/convene serve --config etc/openai.yaml --patterns patterns
#   build/convene run content-moderation content="Meet me at noon"
# docs/models.md explains each key.
agents:
  - id: gpt
    protocol: openai
    url: https://api.openai.com/v1
    model: gpt-6-luna
    apiKey: {env: OPENAI_API_KEY} # or {file: PATH}, or {credential: NAME} under systemd

    # A pattern asks for capabilities. List those that this model should serve.
    capabilities: [content-moderation]
    # It may fill three seats of a vote. Different models make a better panel than copies of one.
    replicas: 3
    # Calls beyond these wait their turn. Keep them under your account's limits.
    maxConcurrency: 16
    requestsPerMinute: 500

    # system: You moderate a forum for gardeners.
    # These go into each request as they are.
    # params: {max_completion_tokens: 8192}
    # With your prices, each run records its cost and budget.maxCost can stop it.
    # cost: {perMillionInputTokens: 1, perMillionOutputTokens: 4}
