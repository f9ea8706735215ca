// A writer and a reviewer, as a user of the package writes them. The test kills the daemon when the draft arrives.
import { channel, Client, PatternBuilder, serveAgent } from 'convene';
import { once } from 'node:events';
import { z } from 'zod';

const client = new Client();
const review = channel({
  name: 'review',
  mode: 'value',
  schema: z.object({ approved: z.boolean(), comments: z.string() }),
});
const calls = { writer: 0, reviewer: 0 };

const writer = await serveAgent(
  { id: 'writer', capabilities: ['write'], client },
  async (input: { topic: string }, ctx) => {
    calls.writer++;
    const draft = `A draft on ${input.topic}`;
    await ctx.send(review, { approved: false, comments: draft });
    const feedback = await ctx.recv(review, { timeout: 60_000 });
    return { result: feedback.approved ? draft : `${draft}, ${feedback.comments}`, confidence: 0.9 };
  },
);

const reviewer = await serveAgent({ id: 'reviewer', capabilities: ['review'], client }, async (_, ctx) => {
  calls.reviewer++;
  const draft = await ctx.recv(review, { timeout: 60_000 });
  console.log(JSON.stringify({ runId: ctx.task.runId, draft: draft.comments }));
  await once(process.stdin.resume(), 'end');
  const verdict = { approved: false, comments: 'with examples' };
  await ctx.send(review, verdict);
  return { result: verdict, confidence: 0.8 };
});

await client.registerPattern(
  new PatternBuilder('writer-reviewer')
    .input({ topic: 'string' })
    .channel(review)
    .fork({
      mode: 'all',
      paths: [
        { id: 'writer', capability: 'write' },
        { id: 'reviewer', capability: 'review' },
      ],
      merge: '$results[0]',
    })
    .build(),
);
const output = await client.executePattern('writer-reviewer', { topic: 'tides' }, { version: '1.x' });
console.log(JSON.stringify({ output, calls }));
await Promise.all([writer.close(), reviewer.close()]);
