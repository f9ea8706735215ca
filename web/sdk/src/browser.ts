// The part of the package that needs only fetch.
export * from './builder.js';
export * from './channel.js';
export * from './client.js';
export * from './errors.js';
export * from './json.js';
export type * from './definition.js';
export type * from './resources.js';
export type { FromJsonSchema } from './infer.js';
export type { ChannelPort, WaitOptions } from './port.js';
