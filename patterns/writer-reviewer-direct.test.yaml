agents:
  - {id: writer, capabilities: [write]}
  - {id: reviewer, capabilities: [review]}

tests:
  - name: they talk until the draft is approved
    input: {topic: tides}
    answers:
      writer:
        talk:
          - send: {channel: review, value: {approved: false, comments: A long draft}}
          - recv: {channel: review}
            expect: {from: reviewer, value: {approved: false, comments: Shorten it.}}
          - send: {channel: review, value: {approved: false, comments: A draft}}
          - recv: {channel: review}
            expect: {value: {approved: true, comments: Good.}}
        result: A draft
      reviewer:
        talk:
          - recv: {channel: review}
            expect: {from: writer, value: {approved: false, comments: A long draft}}
          - sleep: 5s
          - send: {channel: review, value: {approved: false, comments: Shorten it.}}
          - recv: {channel: review}
          - send: {channel: review, value: {approved: true, comments: Good.}}
        result: {approved: true, comments: Good.}
    expect:
      output: {text: A draft, approved: true}
      calls: 2
      duration: 5s

  - name: a message that doesn't fit the schema reaches nobody
    input: {topic: tides}
    answers:
      writer:
        talk:
          - send: {channel: review, value: A draft}
            expect: {error: INVALID_MESSAGE}
        result: A draft
      reviewer:
        talk:
          - recv: {channel: review, timeout: 30s}
            expect: {value: null}
        result: {approved: false, comments: I saw nothing.}
    expect:
      output: {text: A draft, approved: false}
      messages: {review: []}
