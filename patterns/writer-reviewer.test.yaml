agents:
  - {id: writer, capabilities: [write]}
  - {id: reviewer, capabilities: [review]}

tests:
  - name: an approved draft stands
    input: {topic: tides}
    answers:
      writer: A draft
      reviewer: {result: {approved: true, comments: Good.}, expect: {input: A draft}}
    expect:
      output: {text: A draft, approved: true}
      calls: 2

  - name: a rejected draft is revised
    input: {topic: tides}
    answers:
      writer:
        - A long draft
        - {result: A draft, expect: {input: {draft: A long draft, comments: Shorten it.}}}
      reviewer: {result: {approved: false, comments: Shorten it.}}
    expect:
      output: {text: A draft, approved: false}
      messages:
        review: [{approved: false, comments: A long draft}, {approved: false, comments: Shorten it.}]

  - name: the writer waits 30 seconds for the review
    input: {topic: tides}
    answers: {writer: A draft, reviewer: {delay: never}}
    expect:
      error: {code: CHANNEL_TIMEOUT, message: writer}
      duration: 30s
