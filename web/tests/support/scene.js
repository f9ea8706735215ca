// A help desk with scripted agents, and runs of it in each state: something to show on every page.
import { setTimeout as sleep } from 'node:timers/promises';
import { serveAll } from './agents.js';

const PATTERN = `# Sorts a ticket by vote, then has a reply written and reviewed.
name: support-reply
version: 1.2.0
description: Sort a support ticket, then write and review a reply

input:
  ticket: string

channels:
  review: {mode: queue}

steps:
  - id: triage
    agents: {capabilities: [triage], min: 3}
    aggregation: {strategy: voting}
    validation:
      fallback: {type: escalate, to: support-leads}

  - id: reply
    fork:
      merge: $results[0]
      paths:
        - id: writer
          steps:
            - {capability: write, output: draft}
            - send: {channel: review, value: $draft}
            - recv: {channel: review}
          result: $draft
        - id: reviewer
          steps:
            - recv: {channel: review}
            - {capability: review, input: $previous, output: verdict}
            - send: {channel: review, value: $verdict}

output:
  team: $triage
  reply: $reply
`;

const TICKETS = {
  completed: 'I was charged twice for March, and the invoice page shows an error.',
  waiting: 'Since the upgrade nothing is as it was. Can someone call me?',
  failed: 'Please close my account and refund the rest of the year.',
};

/** Each voter's answers: to the vague ticket, and to any other. */
const VOTERS = {
  'large-model': [420, 0.004, 'sales', 'billing', 0.94, 'The double charge is the request; the error is a side note.'],
  'small-model': [150, 0.0003, 'technical', 'technical', 0.58, 'It mentions an error on a page.'],
  'keyword-rules': [40, 0, 'billing', 'billing', 0.8, 'Matched "charged" and "invoice".'],
};

/** `pace` scales how long the agents take. Gives the runs by status, and `close`. */
export async function setScene(client, pace = 0) {
  const after = async (ms, cost, answer) => {
    await sleep(ms * pace);
    return { ...answer, usage: { cost, inputTokens: cost && 212, outputTokens: cost && Math.round(ms / 9) } };
  };
  const voter =
    ([ms, cost, vague, usual, confidence, reasoning]) =>
    ({ ticket }) =>
      after(
        ms,
        cost,
        ticket === TICKETS.waiting
          ? { result: vague, confidence: 0.4, reasoning: 'The ticket names no product or charge.' }
          : { result: usual, confidence, reasoning },
      );
  const writer = ({ ticket }) => {
    if (ticket === TICKETS.failed) throw new Error('the model refused the request');
    return after(640, 0.006, {
      result: 'Sorry about that. We have refunded the second charge for March.',
      confidence: 0.9,
    });
  };
  const stops = await Promise.all([
    serveAll(client, 'triage', Object.fromEntries(Object.entries(VOTERS).map(([id, script]) => [id, voter(script)]))),
    serveAll(client, 'write', { copywriter: writer }, { maxConcurrency: 4 }),
    serveAll(client, 'review', {
      editor: () => after(330, 0.002, { result: { approved: true, note: 'Clear and polite.' }, confidence: 0.88 }),
    }),
  ]);
  await client.registerPattern(PATTERN);
  const runs = {};
  for (const [status, ticket] of Object.entries(TICKETS)) {
    runs[status] = (await client.startRun('support-reply', { ticket })).id;
    for await (const { type } of client.events(runs[status])) if (type === 'escalation.opened') break;
  }
  return { runs, close: () => Promise.all(stops.map((stop) => stop())) };
}
