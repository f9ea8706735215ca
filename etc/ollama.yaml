# Three seats of a local model, with no key. From the top of the checkout, with Ollama running:
#   ollama pull llama3.2
#   build/convene serve --config etc/ollama.yaml --patterns patterns
#   build/convene run content-moderation content="Meet me at noon"
# docs/models.md explains each key.
agents:
  - id: llama
    protocol: openai
    url: http://127.0.0.1:11434/v1 # llama.cpp's server is on port 8080, and vLLM on 8000
    model: llama3.2

    # A pattern asks for capabilities. List those that this model should serve.
    capabilities: [content-moderation]
    # It may fill three seats of a vote. Different models make a better panel than copies of one.
    replicas: 3
    # Match OLLAMA_NUM_PARALLEL. A call that waits here doesn't use up its timeout, as it would in Ollama.
    maxConcurrency: 1

    # These go into each request as they are. At a temperature of 0 the three seats would answer alike.
    params: {temperature: 0.7, max_tokens: 1024}
    # For a server that refuses response_format.
    # structuredOutput: false
