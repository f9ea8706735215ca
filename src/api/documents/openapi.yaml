# The part of /openapi.json that the route table does not give. openapi.c lays it over the paths that it makes.
info:
  title: convene
  summary: Makes several AI agents work as one.
  description: >-
    A pattern says which agents are asked and how their answers are combined. A run of it gets an answer, a
    confidence and a full record. A run that fails is not an HTTP error: it has `status: failed` and an `error`.
  license: {name: MIT, identifier: MIT}

paths:
  /v1/patterns/{name}/runs:
    post:
      parameters: [{$ref: '#/components/parameters/Traceparent'}]
      responses: &submitted
        '200':
          description: With `wait`, the run has finished.
          headers:
            Idempotent-Replayed: &replayed
              description: There if an earlier request with this `Idempotency-Key` started the run.
              schema: {const: true}
        '202':
          description: The run is on disk. With `wait`, the wait is over or an escalation has opened.
          headers:
            Location: {description: Where to ask for the run., schema: {type: string}}
            Idempotent-Replayed: *replayed
  /v1/runs/{id}/retry:
    post:
      parameters: [{$ref: '#/components/parameters/Traceparent'}]
      responses: *submitted
  /v1/runs/{id}:
    get:
      responses:
        '200': {description: "The run. With `wait`, it has finished."}
        '202': {description: "The wait is over, or an escalation has opened."}
  /v1/runs/{id}/events:
    get:
      parameters:
        - {name: Last-Event-ID, in: header, description: Resumes a stream after this event., schema: {type: integer}}
      responses:
        '200':
          content:
            text/event-stream:
              schema:
                type: string
                description: Each event's `id` is its `seq`, `event` its `type` and `data` the Event. Ends with the run.
  /v1/patterns:
    post:
      requestBody:
        required: true
        content:
          application/yaml: {schema: {type: string}}
      responses:
        '200': {description: "That version was there with the same definition, or this was a dry run."}
  /mcp:
    post:
      responses:
        '202': {description: A notification was taken., content: null}
        '400': &rpcError
          description: A fault in the JSON-RPC message or its headers.
          content:
            application/json: {schema: {$ref: '#/components/schemas/JsonRpc'}}
            application/problem+json: {schema: {$ref: '#/components/schemas/Problem'}}
        '404': *rpcError
        '413': *rpcError

webhooks:
  run:
    post:
      summary: A run has ended, or an escalation has opened
      description: Signed as Standard Webhooks defines. It is sent at least once, under the same `webhook-id`.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [type, timestamp, data]
              properties:
                type: {enum: [run.completed, run.failed, run.cancelled, escalation.opened]}
                timestamp: &time {type: string, format: date-time}
                data: {$ref: '#/components/schemas/Run'}
      responses:
        2XX: {description: Taken. Anything else is retried for a day.}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: A token from the config. `admin` has every scope; `run` and `resolve` include `read`.
    taskToken: {type: http, scheme: bearer, description: The `callback.token` of that task.}

  parameters:
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: Repeating a request under the same key gives the first one's outcome.
      schema: {type: string, minLength: 1, maxLength: 255}
    Traceparent:
      {name: traceparent, in: header, description: W3C trace context for the run's calls., schema: {type: string}}

  responses:
    Problem:
      description: The request was refused.
      headers:
        Retry-After: {description: Seconds to wait after a 429 or 503., schema: {type: integer}}
      content:
        application/problem+json: {schema: {$ref: '#/components/schemas/Problem'}}

  schemas:
    Problem:
      type: object
      required: [status, title, code, detail]
      properties:
        status: {type: integer}
        title: &text {type: string}
        code:
          enum: [BAD_REQUEST, UNAUTHORIZED, FORBIDDEN, NOT_FOUND, METHOD_NOT_ALLOWED, CONFLICT, CHANNEL_FULL,
                 RUN_FINISHED, TOO_LARGE, INVALID_INPUT, INVALID_PATTERN, INVALID_AGENT, INVALID_MESSAGE,
                 IDEMPOTENCY_MISMATCH, LIMIT_EXCEEDED, OVERLOADED, UNAVAILABLE]
        detail: *text
        errors: {type: array, items: {$ref: '#/components/schemas/Fault'}}
    Fault:
      type: object
      required: [path, message]
      properties:
        file: *text
        path: {type: string, description: "A JSON Pointer into the body, the input or the pattern."}
        message: *text
        line: &position {type: [integer, 'null'], minimum: 1}
        column: *position
    Done: {type: object, properties: {}}
    Document: {type: object}
    Duration:
      type: [string, number]
      description: Milliseconds, or text such as `500ms`, `30s`, `5m`, `2h` or `7d`.
    Health:
      type: object
      required: [status, version, writable]
      properties:
        status: {const: ok}
        version: *text
        writable: {type: boolean, description: "False while commits fail, as on a full disk."}
        node:
          description: Only with PostgreSQL.
          type: object
          required: [id, nodes]
          properties:
            id: {type: integer, description: "The number of this node's lease, or 0 without one."}
            nodes: {type: integer, description: The nodes that hold a lease.}

    Submission:
      type: object
      additionalProperties: false
      properties:
        input: {description: Checked against the pattern's `input`.}
        version: {type: string, description: An npm version range. The latest release by default.}
        timeout: &duration {$ref: '#/components/schemas/Duration'}
        budget: {$ref: '#/components/schemas/Budget'}
        metadata: {type: object, description: Shown with the run. Up to 64 KiB.}
        webhook: {type: string, description: The name of a webhook in the config.}
    Retry:
      type: object
      additionalProperties: false
      properties:
        timeout: *duration
        budget: {$ref: '#/components/schemas/Budget'}
    Budget:
      type: object
      description: Replaces the pattern's.
      additionalProperties: false
      properties:
        maxCalls: &count {type: integer, minimum: 0}
        maxTokens: *count
        maxCost: &amount {type: number, minimum: 0}
    Run:
      type: object
      required: [id, pattern, version, definitionHash, status, output, confidence, fallback, error, warnings,
                 usage, metadata, createdAt, finishedAt, durationMs]
      properties:
        id: *text
        pattern: *text
        version: *text
        definitionHash: *text
        status: {enum: [running, waiting, completed, failed, cancelled]}
        output: {description: Null until the run has completed.}
        confidence: &confidence {type: [number, 'null'], minimum: 0, maximum: 1}
        fallback: &failureOrNull {anyOf: [{$ref: '#/components/schemas/Failure'}, {type: 'null'}]}
        error: *failureOrNull
        warnings: {type: array, items: {$ref: '#/components/schemas/Failure'}}
        usage: &usage {$ref: '#/components/schemas/Usage'}
        metadata: {type: object}
        createdAt: *time
        finishedAt: {type: [string, 'null'], format: date-time}
        durationMs: &countOrNull {type: [integer, 'null'], minimum: 0}
        retryOf: &textOrNull {type: [string, 'null']}
        escalations: {type: array, items: {$ref: '#/components/schemas/Escalation'}}
        input: {description: With `include=input`.}
        calls:
          type: array
          description: With `include=calls`, the first 1,000.
          items: {$ref: '#/components/schemas/Call'}
    RunPage:
      type: object
      required: [runs, next]
      properties:
        runs: {type: array, items: {$ref: '#/components/schemas/Run'}}
        next: &next {type: [string, 'null'], description: The `cursor` of the next page. Null on the last.}
    Failure:
      type: object
      required: [code, message]
      properties:
        code:
          enum: [NO_AGENTS, INSUFFICIENT_RESULTS, NO_CONSENSUS, LOW_CONFIDENCE, VALIDATION_FAILED, TIMEOUT,
                 INVALID_INPUT, EXPRESSION_ERROR, LOOP_EXHAUSTED, STEP_FAILED, INVALID_MESSAGE, CHANNEL_TIMEOUT,
                 BUDGET_EXCEEDED, LIMIT_EXCEEDED]
        message: *text
        step: *textOrNull
        details: {}
    Usage:
      type: object
      properties: {calls: *count, inputTokens: *count, outputTokens: *count, cost: *amount}
    Call:
      type: object
      required: [taskId, step, agent, attempt, status, startedAt]
      properties:
        taskId: *text
        step: *textOrNull
        agent: *text
        attempt: &ordinal {type: integer, minimum: 1}
        status: {enum: [running, completed, failed, cancelled]}
        result: {}
        confidence: *confidence
        omitted: {const: true, description: Present where 32 MiB of answers came before this one. The events have it.}
        confidenceAssumed: {const: true, description: Present where the agent stated no confidence.}
        reasoning: {}
        error: *textOrNull
        usage: {anyOf: [*usage, {type: 'null'}]}
        startedAt: *time
        durationMs: *countOrNull
    Event:
      type: object
      description: Its other keys depend on the type.
      required: [seq, at, type, step]
      additionalProperties: true
      properties:
        seq: *ordinal
        at: *time
        type:
          enum: [run.started, step.started, step.finished, call.started, call.accepted, call.completed,
                 call.failed, call.cancelled, stage.retried, channel.sent, channel.received, escalation.opened,
                 escalation.resolved, run.completed, run.failed, run.cancelled]
        step: *textOrNull
        frame: {type: integer, description: Tells apart the instances of one step.}
        taskId: *text
        agent: *text
        channel: *text
        party: *text
    EventPage:
      type: object
      required: [events, more]
      properties:
        events: {type: array, items: {$ref: '#/components/schemas/Event'}}
        more: {type: boolean, description: Further events follow the last of these.}
    Feedback:
      type: object
      required: [result]
      additionalProperties: false
      properties:
        result: {description: The right answer.}
        step: {type: string, description: Needed where more than one stage voted.}

    Escalation:
      type: object
      required: [id, runId, to, step, reason, input, results]
      properties:
        id: *text
        runId: *text
        pattern: *text
        to: *textOrNull
        step: *textOrNull
        reason: *text
        input: {}
        results: {type: array, description: What each agent answered.}
        proposed: {}
        disputed: {}
    EscalationList:
      type: object
      required: [escalations, next]
      properties:
        next: *next
        escalations: {type: array, items: {$ref: '#/components/schemas/Escalation'}}
    Resolution:
      type: object
      required: [result]
      additionalProperties: false
      properties:
        result: {}
        confidence: {type: number, minimum: 0, maximum: 1, default: 1}

    Outgoing:
      type: object
      required: [value]
      additionalProperties: false
      properties: {value: {}}
    Message:
      type: object
      required: [value, from]
      properties: {value: {}, from: *text}
    Answer:
      type: object
      description: A `result`, or an `error` that fails the call.
      properties:
        result: {}
        confidence: {type: number, minimum: 0, maximum: 1}
        reasoning: *text
        usage: *usage
        error: *text

    Definition: {type: object, description: A pattern. Its schema is at `/schema/pattern.json`.}
    Pattern:
      type: object
      required: [name, version, source, definition, text]
      properties:
        name: *text
        version: *text
        source: &source {enum: [file, api]}
        definition: {$ref: '#/components/schemas/Definition'}
        text: {type: string, description: "As written, with its comments."}
    PatternList:
      type: object
      required: [patterns, errors]
      properties:
        patterns:
          type: array
          items:
            type: object
            required: [name, version, versions, source]
            properties:
              name: *text
              version: *text
              versions: &texts {type: array, items: *text}
              description: *textOrNull
              source: *source
        errors: {type: array, items: {$ref: '#/components/schemas/Fault'}}

    AgentSettings:
      type: object
      required: [url]
      additionalProperties: false
      properties:
        <<: &agent
          id: *text
          url: *text
          protocol: {enum: [http, json, openai, anthropic, a2a, mcp]}
          capabilities: *texts
          replicas: *ordinal
          maxConcurrency: *ordinal
          requestsPerMinute: *ordinal
          retries: *count
          defaultConfidence: {type: number, minimum: 0, maximum: 1}
          weight: *amount
          cost:
            type: object
            properties: {perCall: *amount, perMillionInputTokens: *amount, perMillionOutputTokens: *amount}
          ttl: *duration
          model: *text
          system: *text
          params: {type: object}
          structuredOutput: {type: boolean}
          tool: *text
        apiKey: *text
        headers: {type: object, additionalProperties: *text}
    Agent:
      type: object
      description: An agent's settings without its secrets, and how it is doing.
      required: [id, url, protocol, capabilities, source, healthy, inFlight, stats, accuracy]
      properties:
        <<: *agent
        proxy: {type: boolean}
        source: {enum: [config, api]}
        healthy: {type: boolean}
        inFlight: *count
        stats:
          type: object
          properties: {calls: *count, failures: *count, meanLatencyMs: *count}
        accuracy:
          type: array
          description: From the feedback on its votes.
          items:
            type: object
            properties: {pattern: *text, step: *textOrNull, right: *count, judged: *count}
    AgentList:
      type: object
      required: [agents]
      properties:
        agents: {type: array, items: {$ref: '#/components/schemas/Agent'}}

    JsonRpc:
      type: object
      description: One JSON-RPC message of the Model Context Protocol.
      required: [jsonrpc]
      additionalProperties: true
      properties: {jsonrpc: {const: '2.0'}}
