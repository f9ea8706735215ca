agents:
  - {id: moderator, capabilities: [content-moderation], replicas: 3}

tests:
  - name: agreement needs no person
    input: {content: Good morning}
    answers: {moderator: safe}
    expect:
      output: {verdict: safe, decidedBy: agents}

  - name: a person settles a split vote the next day
    input: {content: That was criminal}
    answers: {moderator: [unsafe, safe, unsafe]}
    outside:
      - sleep: 1d
      - resolve: {result: fine}
        expect: {error: INVALID_INPUT}
      - resolve: {result: safe}
        expect: {to: moderators, proposed: unsafe}
    expect:
      output: {verdict: safe, decidedBy: person}
      duration: 1d

  - name: nobody comes
    input: {content: That was criminal}
    answers: {moderator: [unsafe, safe, unsafe]}
    expect: {error: TIMEOUT, duration: 3d}
