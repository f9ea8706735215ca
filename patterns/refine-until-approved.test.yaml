agents:
  - {id: writer, capabilities: [write]}
  - {id: reviewer, capabilities: [review]}

tests:
  - name: the writer gets the comments, and approval ends the loop
    input: {topic: tides}
    answers:
      writer:
        - {result: A long draft, expect: {input: {topic: tides}}}
        - {result: A draft, expect: {input: {draft: A long draft, comments: Shorten it.}}}
      reviewer:
        - result: {approved: false, comments: Shorten it.}
        - {result: {approved: true, comments: Good.}, expect: {input: A draft}}
    expect:
      output: {text: A draft, approved: true, drafts: 2}

  - name: without approval the fourth draft is returned
    input: {topic: tides}
    answers:
      writer: [one, two, three, four]
      reviewer: {result: {approved: false, comments: Again.}}
    expect:
      output: {text: four, approved: false, drafts: 4}
