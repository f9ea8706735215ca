// The whole package, for Node.js.
export * from './browser.js';
export * from './agent.js';
export type { AgentContext, Answer, Handler, Task } from './task.js';
