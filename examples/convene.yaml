# The example agents. `./dev demo` starts everything; by hand, from the top of the checkout:
#   python3 examples/serve.py &
#   build/convene serve --config examples/convene.yaml --database convene.db --patterns patterns
agents:
  - {id: words, url: "http://127.0.0.1:9001/words", capabilities: [content-moderation]}
  - {id: intent, url: "http://127.0.0.1:9001/intent", capabilities: [content-moderation]}
  - {id: tone, url: "http://127.0.0.1:9001/tone", capabilities: [content-moderation]}
  - {id: writer, url: "http://127.0.0.1:9001/writer", capabilities: [write]}
  - {id: reviewer, url: "http://127.0.0.1:9001/reviewer", capabilities: [review]}
