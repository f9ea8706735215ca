agents:
  - {id: classifier, capabilities: [classification], replicas: 3}
  - {id: accountant, capabilities: [billing]}
  - {id: engineer, capabilities: [technical-support]}
  - {id: receptionist, capabilities: [general-support]}

tests:
  - name: a clear ticket takes two classifiers and its specialist
    input: {ticket: I was charged twice.}
    answers:
      classifier: billing
      accountant: {result: We have refunded you., expect: {input: {ticket: I was charged twice.}}}
    expect:
      output: {topic: billing, reply: We have refunded you.}
      asked: [classifier#1, classifier#2, accountant]

  - name: the third classifier breaks a tie
    input: {ticket: The payment page crashes.}
    answers: {classifier: [billing, technical, technical], engineer: It is fixed.}
    expect:
      output: {topic: technical, reply: It is fixed.}

  - name: a split vote goes to general support
    input: {ticket: "Hello?"}
    answers: {classifier: [billing, technical, spam], receptionist: "How can we help?"}
    expect:
      output: {topic: other, reply: "How can we help?"}
      fallback: NO_CONSENSUS

  - name: spam gets no reply
    input: {ticket: You have won!}
    answers: {classifier: spam}
    expect:
      output: {topic: spam, reply: null}
