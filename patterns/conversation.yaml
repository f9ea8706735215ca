# Two models talk. Each is sent the whole history, with its own lines as `assistant` and the other's as `user`.
name: conversation
version: 1.0.0
description: An interview between two models

input:
  topic: string
  rounds: {type: integer, minimum: 1, maximum: 20, default: 3}

steps:
  - set:
      hostHistory:
        - {role: system, content: You host an interview. Ask one short question at a time.}
        - {role: user, content: "Interview me about {{ $input.topic }}."}
      guestHistory:
        - {role: system, content: "You are an expert on {{ $input.topic }}. Answer in a few sentences."}
      transcript: []

  - loop:
      maxIterations: 20
      until: $iteration == $input.rounds
      steps:
        - {capability: host, agents: {schema: string}, prompt: $hostHistory, output: question}
        - set:
            guestHistory: "$guestHistory + [{role: 'user', content: $question}]"
        - {capability: guest, agents: {schema: string}, prompt: $guestHistory, output: answer}
        - set:
            hostHistory: "$hostHistory + [{role: 'assistant', content: $question}, {role: 'user', content: $answer}]"
            guestHistory: "$guestHistory + [{role: 'assistant', content: $answer}]"
            transcript: "$transcript + [{host: $question, guest: $answer}]"

output: $transcript
