// Compiles only while message types follow their channel's schema.
import { channel, PatternBuilder, type AgentContext } from 'convene';
import { z } from 'zod';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<Expected>(): <Actual>(
  value: Actual & (Same<Actual, Expected> extends true ? unknown : never),
) => void;
declare const ctx: AgentContext;

const zod = channel({ name: 'a', schema: z.object({ approved: z.boolean() }) });
is<{ approved: boolean }>()(await ctx.recv(zod));
is<{ approved: boolean } | null>()(await ctx.tryRecv(zod));
// @ts-expect-error: approved is a boolean
await ctx.send(zod, { approved: 'yes' });

const counted = channel({ name: 'b', schema: z.string().transform((text) => text.length) });
await ctx.send(counted, 'text');
is<number>()(await ctx.recv(counted));

const json = channel({
  name: 'c',
  schema: {
    type: 'object',
    required: ['verdict'],
    properties: { verdict: { enum: ['yes', 'no'] }, notes: { type: 'array', items: 'string' } },
  },
});
is<{ verdict: 'yes' | 'no'; notes?: string[] }>()(await ctx.recv(json));
// @ts-expect-error: verdict is required
await ctx.send(json, { notes: [] });

is<number>()(await ctx.recv(channel({ name: 'd', schema: 'integer' })));
await ctx.send(channel({ name: 'e' }), { anything: true });

// @ts-expect-error: there is no such method of voting
new PatternBuilder('f').voting({ method: 'loudest' });
