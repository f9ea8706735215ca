agents:
  - {id: a, capabilities: [extraction]}
  - {id: b, capabilities: [extraction]}

tests:
  - name: findings add up, and a clash goes to the more confident extractor
    input: {document: Minutes of the March meeting}
    answers:
      a:
        result: {data: {topics: [budget], year: 2025}, metadata: {language: en}, debug: left out}
        confidence: 0.6
      b:
        result: {data: {topics: [budget, hiring], year: 2026}, metadata: {pages: 2}}
        confidence: 0.9
    expect:
      output:
        findings:
          data: {topics: [budget, hiring], year: 2026}
          metadata: {language: en, pages: 2}
        extractors: 2
