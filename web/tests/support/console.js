// A daemon and a browser for one file of tests. Every page is watched for errors and for requests that leak,
// and that of a test that fails is pictured in build/web-failures.
import { Client } from 'convene';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, inject, onTestFinished } from 'vitest';
import { LAPTOP, launch } from './browser.js';
import { Daemon, ROOT, TOKEN } from './daemon.js';

function watch(page, origin) {
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => message.text().includes('Content Security Policy') && faults.push(message.text()));
  page.on('request', (request) => {
    const url = new URL(request.url());
    if (url.origin !== origin || (url.pathname + url.search).includes(TOKEN)) faults.push(`it asked for ${url}`);
  });
  return faults;
}

export function useConsole(config) {
  let browser;
  const world = {
    /** Follows the sign-in link in a new profile, and goes on to `path`. */
    async open(path = '', { token = TOKEN, ...options } = {}) {
      const context = await browser.newContext({ viewport: LAPTOP, ...options });
      context.setDefaultTimeout(inject('patience'));
      const page = await context.newPage();
      const faults = watch(page, world.daemon.url);
      onTestFinished(async ({ task }) => {
        if (task.result.state === 'fail')
          await page.screenshot({
            path: join(ROOT, 'build/web-failures', `${task.name.replace(/\W+/g, '-').slice(0, 40)}.png`),
          });
        await context.close();
        expect(faults).toEqual([]);
        expect(world.daemon.log).not.toContain(TOKEN);
      });
      await page.goto(token ? `${world.daemon.url}/#token=${token}` : world.daemon.url);
      if (path) await go(page, path);
      return page;
    },
  };
  beforeAll(async () => {
    [world.daemon, browser] = await Promise.all([Daemon.start(config), launch()]);
    world.client = new Client({ url: world.daemon.url, token: TOKEN });
  });
  afterAll(() => Promise.all([browser?.close(), world.daemon?.stop()]));
  return world;
}

export const go = (page, path) => page.evaluate((hash) => void (location.hash = hash), `#/${path}`);

/** Waits until the element's text, with white space collapsed, matches. */
export const textOf = (locator) =>
  expect.poll(async () => (await locator.allInnerTexts()).join(' ').replace(/\s+/g, ' '));
