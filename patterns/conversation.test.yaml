agents:
  - {id: host, capabilities: [host]}
  - {id: guest, capabilities: [guest]}

tests:
  - name: each model sees the history from its own side
    input: {topic: tides, rounds: 2}
    answers:
      host:
        - What causes them?
        - result: Only the moon?
          expect:
            prompt:
              - {role: system, content: You host an interview. Ask one short question at a time.}
              - {role: user, content: Interview me about tides.}
              - {role: assistant, content: "What causes them?"}
              - {role: user, content: The moon.}
      guest:
        - The moon.
        - result: The sun too.
          expect:
            prompt:
              - {role: system, content: You are an expert on tides. Answer in a few sentences.}
              - {role: user, content: "What causes them?"}
              - {role: assistant, content: The moon.}
              - {role: user, content: "Only the moon?"}
    expect:
      output:
        - {host: "What causes them?", guest: The moon.}
        - {host: "Only the moon?", guest: The sun too.}
