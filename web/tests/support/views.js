// Every view of the console, as the way to reach it in the scene.
import { button, nodeOf, region } from './browser.js';

/** Each has a `path`, text that `shows` once it is ready, and perhaps something to do there. */
export const viewsOf = (runs) => ({
  runs: { path: 'runs', shows: 'team: billing' },
  run: { path: `runs/${runs.completed}`, shows: 'Conversation' },
  'failed-run': { path: `runs/${runs.failed}`, shows: 'copywriter failed' },
  'waiting-run': { path: `runs/${runs.waiting}`, shows: 'keyword-rules' },
  escalations: { path: 'escalations', shows: 'Your decision' },
  agents: { path: 'agents', shows: 'copywriter' },
  patterns: { path: 'patterns', shows: 'Sort a support ticket' },
  builder: { path: 'patterns/support-reply', shows: 'No problems', act: (page) => nodeOf(page, '/steps/0').click() },
  trial: {
    path: 'patterns/support-reply',
    shows: 'Calls your real agents',
    act: (page) => button(page, 'Try it').click(),
  },
  'new-pattern': { path: 'drafts/1', shows: 'Drag a node here' },
  problems: { path: 'drafts/2', shows: '1 problem', act: (page) => button(region(page, 'Palette'), 'Receive').click() },
  'sign-in': { path: 'runs', shows: 'Sign in to convene', act: (page) => button(page, 'Sign out').click() },
});

export async function visit(page, { path, shows, act }) {
  await page.evaluate((hash) => void (location.hash = hash), `#/${path}`);
  await act?.(page);
  await page.getByText(shows).first().waitFor();
}
